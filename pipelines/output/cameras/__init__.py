"""What an output has learnt of its cameras."""
