"""The learned pyramid: a small network says how to mix the bands of two Laplacian pyramids.

`tone` and `mixing` hold the formulas, for arrays and tensors alike. `inference` runs them on a CPU
without torch, and `network` in torch, for training, GPUs and export.
"""
