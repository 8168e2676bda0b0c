"""What is warm in the infrared, and whether the visible shows it too."""
