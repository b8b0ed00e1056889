"""Ridge regression in a kernel's space with an unpenalised bias, and its closed-form cross-validation.

The system is `(K + penalty·I) weights + bias = y` with weights that sum to zero. If R takes the target to
its residuals, a group that is left out has the residuals `inverse(R[group, group]) @ (R y)[group]`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh, lapack

from hyperspec.arrays import Floats, Ints
from hyperspec.errors import InputError
from hyperspec.methods.folds import unit_sizes
from hyperspec.methods.numerics.blocks import row_blocks

MOST_ROWS = 8_000
"""The system is a rows × rows matrix, and solving it takes a few more: about 2 GB at this size."""


def require_few_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"This model solves a rows × rows system and takes at most {MOST_ROWS:,} training rows, "
            f"not {rows:,}. Use blend, svm or ridge, which scale further."
        )


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Between each row of `a` and each of `b`. Centre both alike first, or precision is lost."""
    distances: Floats = a @ b.T
    distances *= -2
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    np.maximum(distances, 0, out=distances)
    return distances


def rbf(distances: Floats, gamma: float) -> Floats:
    """`exp(-gamma · squared distance)`, as a new array."""
    kernel = distances * -gamma
    np.exp(kernel, out=kernel)
    return kernel


def anonymous(centres: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """By length, since in a model file the order of the rows would tell whose spectrum is which."""
    order = np.argsort(np.einsum("ij,ij->i", centres, centres))
    return centres[order], weights[order]


@dataclass(frozen=True, eq=False)
class RBFExpansion:
    """A fitted function: `bias + Σ weights[i] · exp(-gamma · |x - centres[i]|²)`."""

    centres: Floats
    gamma: float
    weights: Floats
    bias: float

    def __call__(self, values: Floats) -> Floats:
        estimates = np.empty(len(values))
        for block in row_blocks(len(values), len(self.centres)):
            estimates[block] = rbf(squared_distances(values[block], self.centres), self.gamma) @ self.weights
        return estimates + self.bias


@dataclass(frozen=True, eq=False)
class LeftOutUnits:
    """The rows that are left out together. Units of one size are stacked, and solved in one call."""

    stacks: tuple[Ints, ...]

    @classmethod
    def of(cls, unit_of_row: Ints) -> Self:
        """From `folds.units_of`."""
        sizes = unit_sizes(unit_of_row)
        order = np.argsort(unit_of_row, kind="stable")
        size_of_row = sizes[unit_of_row[order]]
        return cls(tuple(order[size_of_row == size].reshape(-1, size) for size in np.unique(sizes)))


def _solved(blocks: Floats, sides: Floats) -> Floats:
    if blocks.shape[-1] == 1:
        return sides / blocks[..., 0]
    return np.asarray(np.linalg.solve(blocks, sides[..., None])[..., 0], dtype=np.float64)


def _cholesky(kernel: Floats, penalty: float) -> Floats:
    kernel.flat[:: len(kernel) + 1] += penalty
    factor, failed = lapack.dpotrf(kernel.T, lower=True, overwrite_a=True)
    if failed:
        raise InputError(f"A penalty of {penalty:.3g} is lost in the kernel's rounding. Regularise more.")
    return np.asarray(factor)


def solution(kernel: Floats, y: Floats, penalty: float) -> tuple[Floats, float]:
    """Weights and bias for one penalty, which is cheaper than a `KernelSystem`. Overwrites `kernel`."""
    sides = np.column_stack([y - y.mean(), np.ones(len(y))])
    of_y, of_ones = lapack.dpotrs(_cholesky(kernel, penalty), sides, lower=True)[0].T
    shift = of_y.sum() / of_ones.sum()
    return of_y - shift * of_ones, float(y.mean() + shift)


def left_out_residuals(kernel: Floats, y: Floats, penalty: float, units: LeftOutUnits) -> Floats:
    """For one penalty, which is cheaper than a `KernelSystem`. Overwrites `kernel`."""
    y = y - y.mean()
    root = lapack.dtrtri(_cholesky(kernel, penalty), lower=True, overwrite_c=True)[0].T
    of_ones = root @ root.sum(axis=0)
    of_ones /= np.sqrt(of_ones.sum())
    weights = root @ (y @ root) - of_ones * (of_ones @ y)
    residuals = np.empty(len(y))
    for rows in units.stacks:
        part, ones = root[rows], of_ones[rows]
        blocks = part @ part.transpose(0, 2, 1) - ones[:, :, None] * ones[:, None, :]
        residuals[rows] = _solved(blocks, weights[rows])
    return residuals


@dataclass(frozen=True, eq=False)
class KernelSystem:
    """The eigenvectors of the centred kernel, which serve every penalty and every target.

    They are `basis @ rotation`. With many rows that product is dear, and only left-out residuals need it.
    """

    eigenvalues: Floats
    basis: Floats
    kernel_means: Floats
    rotation: Floats | None = None

    @classmethod
    def of(cls, kernel: Floats) -> Self:
        means = kernel.mean(axis=0)
        centred = kernel - means
        centred -= (means - means.mean())[:, None]
        # The constant direction belongs to the bias. Pushed below zero, it comes first and is dropped.
        centred -= (np.trace(centred) / len(means) or 1.0) / len(means)
        eigenvalues, vectors = eigh(centred.T, overwrite_a=True, check_finite=False, driver="evd")
        return cls(np.maximum(eigenvalues[1:], 0), np.ascontiguousarray(vectors[:, 1:]), means)

    @classmethod
    def of_features(cls, centred: Floats, factored: bool = False) -> Self:
        """The linear kernel of centred columns, without a rows × rows matrix when rows are many.

        The coefficients are `centred.T @ weights`, and the bias is the target's mean.
        """
        rows, width = centred.shape
        if rows <= width + 1:
            return cls.of(centred @ centred.T)
        eigenvalues, axes = eigh(centred.T @ centred, check_finite=False, driver="evd")
        real = eigenvalues > eigenvalues[-1] * 1e-14
        rotation = axes[:, real] / np.sqrt(eigenvalues[real])
        if factored:
            return cls(eigenvalues[real], centred, np.zeros(rows), rotation)
        return cls(eigenvalues[real], centred @ rotation, np.zeros(rows))

    @cached_property
    def vectors(self) -> Floats:
        return self.basis if self.rotation is None else self.basis @ self.rotation

    def _along(self, targets: Floats) -> Floats:
        along = targets @ self.basis
        return along if self.rotation is None else along @ self.rotation

    def solve(self, y: Floats, penalty: float) -> tuple[Floats, float]:
        """The weight of each training row, and the bias."""
        along = self._along(y - y.mean()) / (self.eigenvalues + penalty)
        weights = self.basis @ (along if self.rotation is None else self.rotation @ along)
        return weights, float(y.mean() - self.kernel_means @ weights)

    def deviances(self, targets: Floats, penalties: Floats) -> Floats:
        """For each penalty, −2 log marginal likelihood of rows × targets, but for a constant.

        The mean is integrated out, and the signal's variance is at its best value, which has a closed form.
        """
        centred = targets - targets.mean(axis=0)
        along = np.square(self._along(centred.T)).sum(axis=0)
        variances = self.eigenvalues + penalties[:, None]
        freedom = len(targets) - 1
        unspanned = freedom - len(along)
        outside = max(np.square(centred).sum() - along.sum(), 0.0) if unspanned else 0.0
        misfit = (along / variances).sum(axis=1) + outside / penalties + np.finfo(float).tiny
        volume = np.log(variances).sum(axis=1) + unspanned * np.log(penalties)
        return np.asarray(freedom * np.log(misfit) + volume)

    def best_penalty(self, y: Floats, penalties: Floats, units: LeftOutUnits) -> tuple[float, float]:
        """The first penalty with the lowest RMSE of left-out rows, and that RMSE."""
        errors = np.sqrt(np.square(self.left_out_residuals(y, penalties, units)).mean(axis=1))
        return float(penalties[np.nanargmin(errors)]), float(np.nanmin(errors))

    def left_out_residuals(self, y: Floats, penalties: Floats, units: LeftOutUnits) -> Floats:
        """Penalties × rows: each row's residual from the model fitted without its unit."""
        count, rank = self.vectors.shape
        y = y - y.mean()
        along = self._along(y)
        kept = self.eigenvalues / (self.eigenvalues + penalties[:, None])
        complete = rank == count - 1
        # With every direction at hand, R is a sum of positive terms and tiny penalties lose no precision.
        shares = penalties[:, None] / (self.eigenvalues + penalties[:, None]) if complete else -kept
        residuals: Floats = (shares * along) @ self.vectors.T + (0 if complete else y)
        for stack in units.stacks:
            size = stack.shape[1]
            rest = 0 if complete else np.eye(size) - 1 / count if size <= rank + 1 else None
            for block in row_blocks(len(stack), size * rank):
                rows = stack[block]
                part = self.vectors[rows]
                if rest is None:
                    residuals[:, rows] = _of_large_units(part, kept, residuals[:, rows], count)
                elif size == 1:
                    residuals[:, rows[:, 0]] /= shares @ np.square(part[:, 0]).T + rest
                else:
                    for share, residual in zip(shares, residuals, strict=True):
                        blocks = (part * share) @ part.transpose(0, 2, 1) + rest
                        residual[rows] = _solved(blocks, residual[rows])
        return residuals


def _of_large_units(part: Floats, kept: Floats, residuals: Floats, count: int) -> Floats:
    """Woodbury's identity, for units with more rows than the kernel has directions."""
    basis = np.concatenate([np.full((*part.shape[:2], 1), count**-0.5), part], axis=2)
    overlap = basis.transpose(0, 2, 1) @ basis
    for share, residual in zip(kept, residuals, strict=True):
        inner = np.diag(1 / np.r_[1.0, share]) - overlap
        residual += np.einsum("umr,ur->um", basis, _solved(inner, np.einsum("umr,um->ur", basis, residual)))
    return residuals
