"""Attention-based adaptive feature fusion (AAF): the network, its training and its inference.

Equation numbers are those of "Infrared and Visible Image Fusion via Attention-Based Adaptive
Feature Fusion". Fusing on a CPU needs `method`, `weights`, `inference` and `kernels`, none of which
imports torch.
"""
