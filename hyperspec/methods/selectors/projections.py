"""The compiled parts of the successive projections algorithm."""

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.compiled import vector_kernel
from hyperspec.methods.pls.gram_kernel import Products, gather

_DEPENDENT = 1e-12


@vector_kernel
def project(gram: Floats, starts: Ints, chains: Ints) -> None:
    """Fill a row of `chains` from each start: the next band has the most left after projecting out the rest.

    That is a pivoted Cholesky factorisation of XᵀX. Past the rank, a chain repeats its last band.
    """
    width, length = len(gram), chains.shape[1]
    factor, squares = np.zeros((length + 4, width)), np.zeros((2, width))
    whole, left = squares[0], squares[1]
    for j in range(width):
        whole[j] = gram[j, j]
    for chain in range(len(starts)):
        band = starts[chain]
        for j in range(width):
            left[j] = whole[j]
        for step in range(length):
            chains[chain, step] = band
            if step == length - 1 or left[band] <= 0.0:
                continue
            row, source = factor[step], gram[band]
            for j in range(width):
                row[j] = source[j]
            for k in range(0, step - 3, 4):
                a, b, c, d = factor[k, band], factor[k + 1, band], factor[k + 2, band], factor[k + 3, band]
                for j in range(width):
                    row[j] -= (
                        a * factor[k, j] + b * factor[k + 1, j] + c * factor[k + 2, j] + d * factor[k + 3, j]
                    )
            for k in range(step - step % 4, step):
                a = factor[k, band]
                for j in range(width):
                    row[j] -= a * factor[k, j]
            shrink, left[band] = 1.0 / np.sqrt(left[band]), 0.0
            for j in range(width):
                row[j] *= shrink
                rest = left[j] - row[j] * row[j]
                left[j] = rest if rest > _DEPENDENT * whole[j] else 0.0
            most = 0.0
            for j in range(width):
                if left[j] > most:
                    band, most = j, left[j]


@vector_kernel
def prefix_errors(products: Products, chains: Ints, press: Floats) -> None:
    """Add to `press` the held-out squared error of a linear fit on each prefix of each chain.

    Eliminating a column from the training products regresses all later columns on it. The same operations
    on the held-out products leave the targets' squared residuals on the diagonal.
    """
    targets, folds, length = products.targets, len(products.edges) - 1, chains.shape[1]
    size = 1 + targets + length
    backwards = np.empty(length, dtype=np.int64)
    vectors = np.zeros((2, size))
    slopes, mixed = vectors[0], vectors[1]
    for chain in range(len(chains)):
        # Last band first, so that what remains to be eliminated is always a leading corner.
        for step in range(length):
            backwards[length - 1 - step] = chains[chain, step]
        gathered = gather(products, backwards, 1 + folds)
        total, train = gathered[0], np.zeros((size, size))
        for fold in range(folds):
            held = gathered[1 + fold]
            for i in range(size):
                for j in range(i + 1):
                    train[i, j] = total[i, j] - held[i, j]
            for step in range(length + 1):
                pivot, live = (size - step) % size, size - step
                if train[pivot, pivot] > _DEPENDENT * total[pivot, pivot]:
                    for j in range(live):
                        i, k = max(pivot, j), min(pivot, j)
                        slopes[j] = train[i, k] / train[pivot, pivot]
                        mixed[j] = held[i, k] - 0.5 * slopes[j] * held[pivot, pivot]
                    squares = train[pivot, pivot]
                    for i in range(1, live):
                        slope, mix = slopes[i], mixed[i]
                        for j in range(i + 1):
                            train[i, j] -= slope * squares * slopes[j]
                            held[i, j] -= slope * mixed[j] + mix * slopes[j]
                if step:
                    for target in range(1, 1 + targets):
                        press[chain, step - 1] += held[target, target]
