"""Lines of numbers, read in bulk as a JSON list: simdjson rounds as `float` does, and outruns CSV readers."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from simdjson import Parser

from hyperspec.arrays import Floats

# Numbers that nobody measures stand for a missing cell, which JSON lacks, and for the end of a line.
_MISSING, _LINE_END = "-987e-299", "-986e-299"
_NO_NUMBER = (b"#N/A", b"N/A", b"n/a", b"NULL", b"null", b"None", b"-nan", b"nan", b"NaN", b"NA")
_SHORT_FORMS = {b", ": b",", b",+0": b",0", b",+1": b",1", b",.": b",0.", b"-.": b"-0."}
_CHARACTERS_PER_PIECE = 160_000  # It stays in the processor's cache.


def plain_numbers(lines: Sequence[str], delimiter: str, decimal_comma: bool = False) -> Floats | None:
    """Lines of equally many numbers or missing cells, as an array. None for anything else."""
    width, step = lines[0].count(delimiter) + 1, _CHARACTERS_PER_PIECE // (len(lines[0]) + 1) + 1
    values, parser = np.empty((len(lines), width)), Parser()
    for start in range(0, len(lines), step):
        piece = lines[start : start + step]
        text = f"{delimiter}{_LINE_END}{delimiter}".join(["[0", *piece, "0]"]).encode()
        cells = _parsed(parser, text if delimiter == "," else _with_commas(text, delimiter, decimal_comma))
        if len(cells) != len(piece) * (width + 1) or (cells[width :: width + 1] != float(_LINE_END)).any():
            return None
        rows = values[start : start + step]
        rows[:] = cells.reshape(-1, width + 1)[:, :-1]
        if (missing := rows == float(_MISSING)).any():
            rows[missing] = np.nan
            if missing.all(axis=1).any():
                return None  # A row without any number may be a remark, which needs a closer look.
    return values


def _with_commas(text: bytes, delimiter: str, decimal_comma: bool) -> bytes:
    """Empty if it has the other decimal mark. This arithmetic is three times as fast as `translate`."""
    if (b"." if decimal_comma else b",") in text:
        return b""
    letters = np.frombuffer(text, np.uint8)
    moved = letters + (letters == ord(delimiter)).view(np.uint8) * np.uint8((ord(",") - ord(delimiter)) % 256)
    if decimal_comma:
        moved += (letters == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(","))
    return bytes(moved.data)


def _parsed(parser: Any, text: bytes) -> Floats:
    """Most text is JSON as it is. Otherwise its missing cells are filled, and then `.5` or `+1` respelt."""
    for respell in (bytes, _filled, _in_full) if text.find(b"[", 1) < 0 else ():
        with suppress(ValueError, TypeError, RuntimeError):
            return np.frombuffer(parser.parse(respell(text)).as_buffer(of_type="d"))[2:-1]
    return np.empty(0)


def _filled(text: bytes) -> bytes:
    stand_in = f" {_MISSING} ".encode()  # The blanks keep it from joining a digit beside it.
    for word in _NO_NUMBER:
        text = text.replace(word, stand_in) if all(letter in text for letter in word) else text
    commas = np.frombuffer(text, np.uint8) == ord(",")
    gaps = (np.flatnonzero(commas[:-1] & commas[1:]) + 1).tolist()
    return stand_in.join([text[start:stop] for start, stop in pairwise([0, *gaps, len(text)])])


def _in_full(text: bytes) -> bytes:
    for short, full in _SHORT_FORMS.items():
        text = text.replace(short, full) if short[-1] in text else text
    return _filled(text)
