"""Working through many rows a few at a time."""

from collections.abc import Iterator

_BLOCK_VALUES = 1 << 19


def row_blocks(rows: int, values_per_row: int, block_values: int = _BLOCK_VALUES) -> Iterator[slice]:
    """Slices of rows whose intermediate matrices stay within a few megabytes."""
    size = max(64, block_values // max(values_per_row, 1))
    return (slice(start, start + size) for start in range(0, rows, size))
