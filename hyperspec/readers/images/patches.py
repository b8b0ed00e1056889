"""Connected patches of labelled pixels: the fields and plots that a raster or dense points show."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hyperspec.arrays import Ints

_WIDEST_GAP = 4
_USUAL_NEIGHBOURS = 5


def connected_patches(pixels: Ints, labels: Ints, gap: int = 1) -> Ints:
    """Each pixel's patch, from 0. Pixels of one label join within `gap` rows and columns."""
    patches = np.arange(len(pixels))
    for ones, others in _neighbours(pixels, gap):
        alike = labels[ones] == labels[others]
        patches = _linked(patches, ones[alike], others[alike])
    return patches


def usual_gap(pixels: Ints) -> int:
    """1 for solid areas and scattered points, and more where fields were sampled every few pixels."""
    for gap in range(1, _WIDEST_GAP + 1):
        counts = np.zeros(len(pixels))
        for pair in _neighbours(pixels, gap):
            counts += np.bincount(np.concatenate(pair), minlength=len(pixels))
        # Small solid plots have few neighbours too, but all of them touch.
        if np.median(counts) >= _USUAL_NEIGHBOURS or (gap == 1 and np.quantile(counts, 0.1) >= 2):
            return gap
    return 1


def merged_patches(patches: Ints, groups: Ints) -> Ints:
    """The patches, with those that share a group joined."""
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    return _linked(patches, np.arange(len(patches)), first[codes])


def _linked(patches: Ints, ones: Ints, others: Ints) -> Ints:
    size = int(patches.max()) + 1
    graph = sparse.coo_array((np.ones(len(ones), dtype=bool), (patches[ones], patches[others])), (size, size))
    return np.unique(connected_components(graph, directed=False)[1][patches], return_inverse=True)[1]


def _neighbours(pixels: Ints, gap: int) -> Iterator[tuple[Ints, Ints]]:
    """The pairs of rows at each offset. No image is made, since a few labels may span a huge scene."""
    width = int(pixels[:, 1].max()) + gap + 1
    places = pixels[:, 0] * width + pixels[:, 1]
    order = np.argsort(places, kind="stable")
    ascending = places[order]
    for down, across in product(range(gap + 1), range(-gap, gap + 1)):
        if (down, across) > (0, 0):
            wanted = ascending + down * width + across
            nearest = np.searchsorted(ascending, wanted).clip(max=len(order) - 1)
            found = ascending[nearest] == wanted
            yield order[found], order[nearest[found]]
