"""What clips need beyond stills: keeping two sensors in step, steady, and on one grid at speed."""
