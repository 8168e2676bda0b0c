"""Networks, and what they share: batches, losses, validation, weights files and the training loop.

A network is a `LearnedMethod`, which fuses, and a `Trainable`, which is all that training knows.
"""
