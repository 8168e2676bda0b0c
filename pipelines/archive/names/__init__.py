"""What a file's name says: its words, its time, and whether it is an image."""
