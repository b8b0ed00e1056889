"""The `.hdr` file that describes an ENVI cube or spectral library."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hyperspec.arrays import Bools, Floats
from hyperspec.errors import InputError
from hyperspec.readers.options import UNSET, ReadOptions
from hyperspec.readers.units import nanometres

_LARGEST_BYTES = 20_000_000
_FIELD = re.compile(r"^([^=;{}\n]{1,100})=[ \t]*(\s{0,9}\{[^{}]*\}|.*)", re.MULTILINE)
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
# ENVI's units beyond those that tables use. `Index` numbers the bands, and so gives no wavelengths.
_NANOMETRES_IN = {
    "angstroms": 0.1,
    "angstrom": 0.1,
    "å": 0.1,
    "millimeters": 1e6,
    "mm": 1e6,
    "centimeters": 1e7,
    "cm": 1e7,
    "meters": 1e9,
    "m": 1e9,
    "index": np.nan,
}
_LIGHT_SPEED_IN = {"ghz": 299_792_458.0, "mhz": 299_792_458e3}
_ESRI_KEYS = {
    "ncols": "samples",
    "nrows": "lines",
    "nbands": "bands",
    "layout": "interleave",
    "skipbytes": "header offset",
    "nodata": "data ignore value",
    "wavelength_units": "wavelength units",
}
_VALUE_KEYS = re.compile(
    r"data (reflectance )?(gain|offset) values|data ignore value|reflectance scale factor"
)
_DATA_SUFFIXES = ("", ".img", ".dat", ".raw", ".bil", ".bip", ".bsq", ".sli", ".esl", ".bin", ".cube")


@dataclass(frozen=True)
class EnviHeader:
    """`fields` has lower-case keys, and values without their braces."""

    path: Path
    fields: Mapping[str, str]

    @property
    def is_library(self) -> bool:
        return "spectral library" in self.fields.get("file type", "").lower()

    def texts(self, key: str) -> list[str]:
        text = self.fields.get(key, "").rstrip(", \n")
        return [" ".join(item.split()) for item in text.split(",")] if text else []

    def numbers(self, key: str, count: int) -> Floats | None:
        """A list that must have `count` entries where it is present."""
        items = self.texts(key)
        if not items:
            return None
        if len(items) != count:
            raise InputError(f"{self.path}: '{key}' has {len(items):,} entries instead of {count:,}.")
        try:
            return np.array(items, dtype=np.float64)
        except ValueError:
            raise InputError(f"{self.path}: '{key}' must hold only numbers.") from None

    def number(self, key: str) -> float | None:
        found = self.numbers(key, 1)
        return None if found is None else float(found[0])

    def integer(self, key: str, default: int | None = None) -> int:
        """A whole number that is not negative. Without a default it is required."""
        found = self.number(key)
        if found is None and default is not None:
            return default
        if found is None or not found.is_integer() or found < 0:
            raise InputError(f"{self.path}: the header needs a line '{key} = <a whole number>'.")
        return int(found)

    @property
    def dtype(self) -> np.dtype[Any]:
        code = self.integer("data type")
        if code not in _TYPES:
            raise InputError(f"{self.path}: 'data type = {code}' is not one of ENVI's real number types.")
        return np.dtype((">" if self.integer("byte order", 0) else "<") + _TYPES[code])

    @property
    def scale(self) -> float | None:
        """What the header says that reflectance was multiplied by."""
        if self.texts("data reflectance gain values"):
            return 1.0
        factor = self.number("reflectance scale factor")
        if factor is not None and not 1e-9 < factor < 1e9:
            raise InputError(f"{self.path}: 'reflectance scale factor' must be a positive number.")
        return factor

    def calibration(self, bands: int) -> tuple[Floats, Floats]:
        """Each band's gain and offset: those that give reflectance, where there are two pairs."""
        kind = "data reflectance" if self.texts("data reflectance gain values") else "data"
        gains, offsets = (self.numbers(f"{kind} {part} values", bands) for part in ("gain", "offset"))
        return np.ones(bands) if gains is None else gains, np.zeros(bands) if offsets is None else offsets

    def of_bands_only(self) -> "EnviHeader":
        """Without what it says of the stored values, for a copy that stores them differently."""
        return EnviHeader(self.path, {k: v for k, v in self.fields.items() if not _VALUE_KEYS.fullmatch(k)})

    def wavelengths(self, bands: int, options: ReadOptions = UNSET) -> Floats | None:
        """In nm, in the stored order."""
        stored, unit = (
            self.numbers("wavelength", bands),
            options.unit(self.fields.get("wavelength units", "")),
        )
        return None if stored is None or unit.lower() == "index" else in_nanometres(stored, unit)

    def good_bands(self, bands: int) -> Bools:
        flags = self.numbers("bbl", bands)
        return np.ones(bands, dtype=bool) if flags is None else flags != 0

    def data_file(self, given: Path | None = None) -> Path:
        """The binary file, checked to be as long as the header says. `given` is the path the user named."""
        stem = self.path.with_suffix("")
        cells = math.prod(self.integer(key) for key in ("samples", "lines")) * self.integer("bands", 1)
        needed = self.integer("header offset", 0) + cells * self.dtype.itemsize
        beside = (Path(f"{stem}{end}") for suffix in _DATA_SUFFIXES for end in (suffix, suffix.upper()))
        found = given if given and given != self.path else next(filter(Path.is_file, beside), None)
        if found is None:
            # Makers have endings of their own, such as .hyspex. The size tells the data from other files.
            named = (path for path in stem.parent.iterdir() if path.stem == stem.name and path != self.path)
            fitting = [path for path in named if path.is_file() and path.stat().st_size == needed]
            if len(fitting) != 1:
                raise InputError(
                    f"{self.path}: the data file, such as {stem.name}.img, is not beside it, or there are "
                    "several. Name the data file instead of the header."
                )
            [found] = fitting
        if not cells or found.stat().st_size < needed:
            raise InputError(
                f"{found} has {found.stat().st_size:,} bytes, but {self.path.name} describes {needed:,}. "
                "The file is cut short, or the header is wrong."
            )
        return found


def in_nanometres(stored: Floats, unit: str) -> Floats:
    """`unit` is a header's `wavelength units`."""
    name = unit.strip().lower()
    if name in _LIGHT_SPEED_IN:
        return np.round(_LIGHT_SPEED_IN[name] / np.where(stored > 0, stored, np.nan), 6)
    return np.round(stored * _NANOMETRES_IN[name], 6) if name in _NANOMETRES_IN else nanometres(stored, name)


def header_beside(path: Path) -> Path | None:
    """The header of a data file: `scene.img.hdr` or `scene.hdr`. A header is its own."""
    if path.suffix.lower() == ".hdr":
        return path
    names = (f"{stem}{suffix}" for stem in (path.name, path.stem) for suffix in (".hdr", ".HDR"))
    return next(filter(Path.is_file, (path.parent / name for name in names)), None)


def read_header(path: Path, encoding: str | None = None) -> EnviHeader:
    with path.open(encoding=encoding or "utf-8-sig", errors="replace") as file:
        text = file.read(_LARGEST_BYTES)
    if not text.lstrip().upper().startswith("ENVI"):
        if re.search(r"(?mi)^\s*NROWS\s+\d", text):
            return _from_esri(path, text)
        raise InputError(f"{path} is not an ENVI header: its first line must be 'ENVI'.")
    text = re.sub(r"(?m)^[ \t]*;.*$", "", text)
    return header_of(path, dict(_FIELD.findall(text)))


def header_of(path: Path, stated: Mapping[str, str]) -> EnviHeader:
    """From keys as ENVI writes them, or with underscores as in GDAL's tags."""
    fields = {
        " ".join(key.lower().replace("_", " ").split()): value.strip().strip("{}").strip()
        for key, value in stated.items()
    }
    if "wavelengths" in fields:
        fields.setdefault("wavelength", fields["wavelengths"])
    return EnviHeader(path, fields)


def _from_esri(path: Path, text: str) -> EnviHeader:
    """ESRI's header for BIL, BIP and BSQ files, with the list of wavelengths that camera makers add."""
    stated = {key.lower(): value for key, value in re.findall(r"(?m)^[ \t]*([A-Za-z_]+)[ \t]+(\S+)", text)}
    fields = {"interleave": "bil"} | {ours: stated[key] for key, ours in _ESRI_KEYS.items() if key in stated}
    kind = {"f": "f", "s": "i"}.get(stated.get("pixeltype", "u")[0].lower(), "u")
    codes = {f"{name[0]}{8 * int(name[1])}": str(code) for code, name in _TYPES.items()}
    if (stored := kind + stated.get("nbits", "8")) not in codes:
        raise InputError(f"{path}: NBITS must be 8, 16, 32 or 64, and fit the PIXELTYPE.")
    fields["data type"] = codes[stored]
    fields["byte order"] = "1" if stated.get("byteorder", "I")[0] in "Mm" else "0"
    if listed := re.search(r"(?is)\bWAVELENGTHS\s(.*?)WAVELENGTHS_END", text):
        fields["wavelength"] = ",".join(listed[1].split())
    place = [stated.get(key, "") for key in ("ulxmap", "ulymap", "xdim", "ydim")]
    if all(place):
        # ESRI gives the centre of the first pixel, which ENVI counts as 1.5.
        fields["map info"] = ", ".join(["Arbitrary", "1.5", "1.5", *place])
        if (system := path.with_suffix(".prj")).is_file():
            fields["coordinate system string"] = system.read_text("utf-8", "replace").strip()
    return EnviHeader(path, fields)
