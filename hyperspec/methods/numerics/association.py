"""How strongly each feature goes with the target."""

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.methods.numerics.moments import centred_blocks, indicators


def association(values: Floats, y: Floats, classes: int) -> Floats:
    """Each column's Pearson r with `y` or, for class codes, its correlation ratio η. Constants give 0."""
    targets = indicators(y, classes) if classes else (y - y[0] - (y - y[0]).mean())[:, None]
    lengths = np.linalg.norm(targets, axis=0)
    targets = targets[:, lengths > 0] / lengths[lengths > 0]
    cross, squares = np.zeros((targets.shape[1], values.shape[1])), np.zeros(values.shape[1])
    for rows, block in centred_blocks(values):
        cross += targets[rows].T @ block
        squares += np.einsum("ij,ij->j", block, block)
    explained = np.linalg.norm(cross, axis=0) if classes else cross.sum(axis=0)
    ratio = np.divide(explained, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0)
    return np.asarray(np.clip(ratio, -1.0, 1.0))
