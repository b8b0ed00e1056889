"""Haralick's textures of squares of grey levels, in which -1 marks a missing pixel."""

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.runtime.compiled import kernel

TEXTURES = (
    "mean",
    "variance",
    "homogeneity",
    "contrast",
    "dissimilarity",
    "entropy",
    "second_moment",
    "correlation",
)
# Rows down and columns across, for angles as scikit-image counts them.
OFFSETS = {0: (0, 1), 45: (1, 1), 90: (1, 0), 135: (1, -1)}


@kernel
def textures_of(squares: Ints, offsets: Ints, levels: int) -> Floats:
    """Sums run over a window's few pairs, not over the levels × levels matrix, which is nearly empty."""
    side = squares.shape[1]
    textures = np.zeros((len(squares), 8))
    counts = np.zeros((levels, levels), dtype=np.int32)
    first, second = np.empty(side * side, dtype=np.int64), np.empty(side * side, dtype=np.int64)
    logs, closeness = np.zeros(2 * side * side), np.empty(levels)
    for count in range(1, len(logs)):
        logs[count] = np.log(count)
    for difference in range(levels):
        closeness[difference] = 1 / (1 + difference * difference)

    for pixel in range(len(squares)):
        directions = 0
        for direction in range(len(offsets)):
            down, across = offsets[direction, 0], offsets[direction, 1]
            pairs = 0
            for row in range(side - down):
                for column in range(max(0, -across), side - max(0, across)):
                    i, j = squares[pixel, row, column], squares[pixel, row + down, column + across]
                    if i >= 0 and j >= 0:
                        first[pairs], second[pairs] = i, j
                        pairs += 1
            if pairs == 0 and directions == 0 and direction == len(offsets) - 1:
                # A pixel without neighbours counts as a flat patch.
                first[0] = second[0] = squares[pixel, side // 2, side // 2]
                pairs = 1
            if pairs == 0:
                continue
            directions += 1
            for pair in range(pairs):
                counts[first[pair], second[pair]] += 1
                counts[second[pair], first[pair]] += 1
            total = squared = product = distance = repeats = 0
            close = log_repeats = 0.0
            for pair in range(pairs):
                i, j = first[pair], second[pair]
                total += i + j
                squared += i * i + j * j
                product += 2 * i * j
                distance += abs(i - j)
                close += closeness[abs(i - j)]
                repeats += counts[i, j]
                log_repeats += logs[counts[i, j]]
            for pair in range(pairs):
                counts[first[pair], second[pair]] = counts[second[pair], first[pair]] = 0
            entries = 2 * pairs
            spread = entries * squared - total * total
            textures[pixel, 0] += total / entries
            textures[pixel, 1] += spread / (entries * entries)
            textures[pixel, 2] += close / pairs
            textures[pixel, 3] += (squared - product) / pairs
            textures[pixel, 4] += distance / pairs
            textures[pixel, 5] += logs[entries] - log_repeats / pairs
            textures[pixel, 6] += repeats / (entries * pairs)
            textures[pixel, 7] += (entries * product - total * total) / spread if spread else 1.0
        for texture in range(8):
            textures[pixel, texture] /= directions
    return textures
