"""Binary formats that are not read, and how to get their spectra out."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

from hyperspec.errors import InputError

_START_BYTES = 4096
_FROM_R = "In R, write the spectra with write.csv, with the wavelengths as column names"
# What it is, a pattern for its first bytes, one for its suffix, and the remedy.
_FORMATS = (
    (
        "a Thermo OMNIC file",
        rb"Spectral (Data|Exte) File",
        "spa|spg|srs",
        "In OMNIC, save it as JCAMP-DX or CSV",
    ),
    ("a BUCHI NIRCal project", rb"NIRCAL Project File", "", "In NIRCal, export the spectra as JCAMP-DX"),
    ("a PerkinElmer file", rb"PEPE", "sp|fsm", "In Spectrum, export it as JCAMP-DX or CSV"),
    (
        "an Avantes AvaSoft file",
        rb"AVS8",
        "(raw|rwd|abs|trm|rfl|irr|rir|str)8|roh|trm|abs|drk|ref",
        "In AvaSoft, convert it to ASCII or Excel",
    ),
    ("an R data file", rb"RD[ABX][23]\n|X\n\0\0\0[\2\3]", "rdata|rda|rds", _FROM_R),
    ("a PSI PolyPen file", b"", "spec", "In the PolyPen's program, export the spectra as text"),
    ("a FOSS file", b"", "nir|cal|da", "In WinISI or Vision, export the spectra as text or JCAMP-DX"),
    ("a JASCO file", b"", "jws", "In Spectra Manager, export it as JCAMP-DX or text"),
    ("a Shimadzu or other maker's .spc file", b"", "spc", "In its program, export it as text or JCAMP-DX"),
    ("an Unscrambler project", b"", "unsb|00d", "In Unscrambler, export the matrix as ASCII or Excel"),
    ("an HDF5 or NetCDF file", rb"\x89HDF|CDF[\1\2]", "", "Export the spectra as a table, or a cube as ENVI"),
    ("a NumPy file", rb"\x93NUMPY", "npz", "Write the spectra as CSV, with the wavelengths as titles"),
    ("a Parquet file", rb"PAR1", "", "Write it as CSV, as with pandas' to_csv"),
    ("a ZIP archive", rb"PK\3\4", "", "Unpack it and give the folder; if it is a workbook, name it .xlsx"),
    (
        "perhaps a scan of a DLP NIRscan, or an image without its .hdr",
        b"",
        "dat",
        "In the NIRscan program, save the scan as .csv; or put the image's header beside it",
    ),
)
# Text has none of these but for UTF-16, whose zeros fall on every second byte.
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19\x1c-\x1f]")


def refuse_binary(path: Path) -> None:
    """Returns if the file may be text, in whatever encoding."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    is_packed = start.startswith((b"\x1f\x8b", b"BZh9", b"\xfd7zXZ"))
    with suppress(zlib.error):
        start = zlib.decompressobj(31).decompress(start, _START_BYTES)
        is_packed = False
    known = [entry for entry in _FORMATS if entry[1] and re.match(entry[1], start)]
    if not is_packed and _may_be_text(start):
        return
    known += [entry for entry in _FORMATS if entry[2] and re.fullmatch(entry[2], path.suffix[1:].lower())]
    if not known:
        raise InputError(
            f"{path} is a binary file of a format that is not read. In the program that wrote it, "
            "export the spectra as a text table or as JCAMP-DX."
        )
    kind, _, _, remedy = known[0]
    raise InputError(f"{path} is {kind}, a binary format that is not read. {remedy}.")


def _may_be_text(start: bytes) -> bool:
    if start.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):
        return True
    # Some instruments pad their text with zeros.
    body = start.rstrip(b"\0") if b"\n" in start[4:] else start
    is_wide = any(
        half.count(0) > 0.9 * len(half) and not _CONTROL.search(other)
        for half, other in ((start[::2], start[1::2]), (start[1::2], start[::2]))
    )
    return is_wide or len(_CONTROL.findall(body)) <= len(body) // 200
