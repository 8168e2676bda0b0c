"""Whether this process has a GPU, and can use it. Without one, torch is not even imported."""

import os
import warnings

from fusion.errors import FusionWarning

DEVICES_VARIABLE = "CUDA_VISIBLE_DEVICES"
_NO_DEVICES = ("", "-1", "NoDevFiles")  # The last is Slurm's.


def is_given() -> bool:
    """Ray gives a worker its GPU in this variable, and so may a user."""
    return os.environ.get(DEVICES_VARIABLE, "").strip() not in _NO_DEVICES


def on_gpu() -> bool:
    """Whether to fuse on a GPU, with torch. If so, torch is held to the CPU's precision."""
    if not is_given():
        return False
    if problem := torch_problem():
        warnings.warn(f"the GPU is not used, since {problem}", FusionWarning, 1)
        return False
    import torch

    # TF32 keeps 10 bits of each factor, and convolutions use it unless told not to.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return True


def torch_problem() -> str | None:
    """Why torch cannot use the first GPU that this process sees, and how to mend that."""
    import torch

    name = f"torch {torch.__version__}"
    if not (torch.version.cuda or torch.version.hip):
        return f"{name} is a build for CPUs: install one for CUDA, as the gpu image has"
    if not torch.cuda.is_available():
        return (
            f"{name} finds no NVIDIA driver for CUDA {torch.version.cuda}: install or update the "
            "driver, and start a container with NVIDIA's runtime"
        )
    try:
        torch.ones(1, device="cuda").add(1).item()  # A GPU without kernels is "available" too.
    except RuntimeError as error:
        gpu, cause = torch.cuda.get_device_name(), str(error).partition("\n")[0]
        if "no kernel image" not in cause:
            return f"{name} fails on the {gpu}: {cause}"
        return f"{name} has no kernels for the {gpu}: for a V100 or P100, install its cu126 build"
    return None
