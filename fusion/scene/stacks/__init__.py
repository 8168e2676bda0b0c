"""What a stack needs beyond two sources: frames that are aligned, levelled and free of dust."""
