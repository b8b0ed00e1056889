"""Whether a spectrum is one that a model was trained on, told without keeping the spectra."""

from hashlib import blake2b

import numpy as np

from hyperspec.arrays import Floats, Ints

# With fewer bands, samples may agree by chance, and a spectrum could be found by trying all values.
_FEWEST_BANDS, _MOST_BANDS = 10, 64


def checksums(values: Floats, rows: Ints) -> Ints:
    """One for each of the `rows`, or none. Single precision makes percent and fractions agree.

    Model files keep these numbers, so the way in which they are made must not change.
    """
    if values.shape[1] < _FEWEST_BANDS:
        return np.empty(0, dtype=np.int64)
    bands = np.arange(0, values.shape[1], -(-values.shape[1] // _MOST_BANDS))
    digests = (blake2b(row.tobytes(), digest_size=8) for row in values[np.ix_(rows, bands)].astype("<f4"))
    return np.frombuffer(b"".join(one.digest() for one in digests), dtype="<i8").astype(np.int64)
