"""Orthogonal matching pursuit for a GPU: a whole batch takes each step at once."""

import numpy as np
import torch
from numpy.typing import NDArray

from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.omp import DEPENDENT, ROUNDING, Pursuit


@torch.inference_mode()
def torch_omp(
    signals: NDArray[np.floating],
    dictionary: Dictionary,
    *,
    max_atoms: int,
    tolerance: float = 0.0,
    pursuit: Pursuit = "order-recursive",
    device: str = "cuda",
) -> Codes:
    """Greedily solve ``min |x|_0  s.t.  |y - D x|_2 <= tolerance``, by the rules of `omp`.

    The chosen atoms are made orthonormal as signals, so a step is one matrix product and memory
    does not grow with atoms times places. A finished code is masked, and the host never waits.
    """
    atoms = torch.tensor(dictionary.atoms, device=device)
    residuals = torch.tensor(signals, dtype=torch.float32, device=device)
    count, length = residuals.shape
    basis = residuals.new_zeros(count, max_atoms, length)  # Q'
    triangle = torch.eye(max_atoms, device=device).repeat(count, 1, 1)  # Q'D on the support.
    gains = residuals.new_zeros(count, max_atoms)  # Q'y
    support = torch.zeros(count, max_atoms, dtype=torch.int32, device=device)
    outside = residuals.new_full((1, 1), 1 + float(DEPENDENT))

    rounding = float(ROUNDING) * residuals.square().sum(dim=1)
    floor = rounding.clamp(min=tolerance**2)
    is_open = torch.ones(count, dtype=torch.bool, device=device)
    for place in range(max_atoms):
        best = ((residuals @ atoms.T).square_() / outside).argmax(dim=1)
        overlaps = torch.einsum("npd,nd->np", basis[:, :place], atoms[best])
        direction = atoms[best] - torch.einsum("np,npd->nd", overlaps, basis[:, :place])
        norm = direction.norm(dim=1)
        direction /= norm[:, None]
        gain = (direction * residuals).sum(dim=1)
        is_open &= residuals.square().sum(dim=1) > floor
        is_open &= (norm**2 > float(DEPENDENT)) & (gain**2 > float(ROUNDING) * rounding)

        basis[:, place] = torch.where(is_open[:, None], direction, 0)
        gains[:, place] = torch.where(is_open, gain, 0)
        support[:, place] = torch.where(is_open, best, 0)
        triangle[:, :place, place] = overlaps
        triangle[:, place, place] = torch.where(is_open, norm, 1)
        residuals -= gains[:, place, None] * basis[:, place]
        if pursuit == "order-recursive":
            outside = outside - (basis[:, place] @ atoms.T).square_()

    coefficients = torch.linalg.solve_triangular(triangle, gains[..., None], upper=True)
    return Codes(support.cpu().numpy(), coefficients[..., 0].contiguous().cpu().numpy())
