"""Reading what releases 0.1 and 0.2 stored. It is data, and switches no behaviour on."""
