"""A DataFrame in the place of a file."""

from pathlib import Path
from typing import Any, Self

import pandas as pd

from hyperspec.errors import InputError
from hyperspec.readers.tables.cells import text_columns, tidied


class FramePath(type(Path())):  # type: ignore[misc]  # Python 3.11 cannot derive from Path itself.
    """It goes wherever a study's paths go, names the frame in messages, and is nothing on disk."""

    frame: pd.DataFrame

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        path = cls("<DataFrame>")
        # `pd.concat` repeats row numbers, which would pass for the ids of repeated scans.
        is_numbered = not any(frame.index.names) and pd.api.types.is_integer_dtype(frame.index)
        path.frame = frame.reset_index(drop=True) if is_numbered and frame.index.has_duplicates else frame
        return path

    def exists(self, **_: Any) -> bool:
        return True

    def records(self) -> pd.DataFrame:
        """As a table of text. An index counts as a column unless it only numbers the rows."""
        frame = self.frame
        if frame.empty:
            raise InputError(f"{self} is empty.")
        if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
            frame = frame.reset_index(allow_duplicates=True)
        cells = frame.astype(object).where(frame.notna(), "").map(str)
        return tidied(text_columns(list(map(str, frame.columns)), cells.to_numpy().tolist()))
