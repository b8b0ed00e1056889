"""Dates however a spreadsheet or a file name spells them."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NUMBERS = {name: at + 1 for at, name in enumerate(_MONTHS)}
_MONTH_NUMBERS |= {"mär": 3, "mrz": 3, "mai": 5, "okt": 10, "dez": 12}
_TIME = re.compile(r"(?<=\d)[T ,]+\d{1,2}:\d\d.*$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_SERIAL = re.compile(r"[2-6]\d{4}(\.\d+)?")
_SERIAL_ZERO = date(1899, 12, 30)
_ORDERS = ("dmy", "mdy", "ymd")
_ANY_LEAP_YEAR = 2000
_IN_NAMES = (r"\d{4}-\d\d-\d\d", r"\d{4}[_.]\d\d[_.]\d\d", r"\d\d[-_.]\d\d[-_.]\d{4}", r"\d{8}")
NO_YEAR = "--"


def date_readings(cells: Collection[str]) -> list[dict[str, str]]:
    """Each way to read a whole column, as ISO dates by cell. Cells that are no date in any way are absent.

    A date without a year reads `--06-12`. A column that mixes day-first and month-first has no reading.
    """
    possible = {cell: dates for cell in cells if (dates := _by_order(cell))}
    readings = [
        {cell: dates[order] for cell, dates in possible.items()}
        for order in _ORDERS
        if all(order in dates for dates in possible.values())
    ]
    return [reading for at, reading in enumerate(readings) if reading not in readings[:at]]


def is_plainly_date(cell: str) -> bool:
    """With a year in full, as no plot's number or code is written."""
    return bool(re.search(r"(19|20)\d\d", cell) and not re.fullmatch(r"[\d.]{,7}", cell) and _by_order(cell))


def _by_order(cell: str) -> dict[str, str]:
    text = _WEEKDAY.sub("", _TIME.sub("", cell.strip()))
    if _SERIAL.fullmatch(text):
        return dict.fromkeys(_ORDERS, (_SERIAL_ZERO + timedelta(int(float(text)))).isoformat())
    if re.fullmatch(r"\d{6}|\d{8}", text):
        year = len(text) - 4
        parts = dict.fromkeys(_ORDERS, (text[:2], text[2:4], text[4:]))
        parts["ymd"] = (text[:year], text[year:-2], text[-2:])
        found = {order: iso for order in _ORDERS if (iso := _iso(order, *parts[order]))}
        return dict.fromkeys(_ORDERS, found["ymd"]) if year == 4 and "ymd" in found else found
    numbers = re.findall(r"\d+", text)
    words = [word for word in re.findall(r"[a-zä]+", text.casefold()) if word not in ("st", "nd", "rd", "th")]
    if len(words) == 1 and words[0][:3] in _MONTH_NUMBERS and len(numbers) in (1, 2):
        order = "myd" if len(numbers[0]) == 4 else "mdy"
        iso = _iso(order, str(_MONTH_NUMBERS[words[0][:3]]), *numbers)
        return dict.fromkeys(_ORDERS, iso) if iso else {}
    if words or len(numbers) != 3:
        return {}
    found = {order: iso for order in _ORDERS if (iso := _iso(order, *numbers))}
    return dict.fromkeys(_ORDERS, found["ymd"]) if len(numbers[0]) == 4 and found else found


def _iso(order: str, *parts: str) -> str:
    named = dict(zip(order, parts, strict=False))
    year = named.get("y", "")
    if len(named.get("d", "")) in (1, 2) and len(named["m"]) <= 2 and re.fullmatch(r"((19|20)?\d\d)?", year):
        with suppress(ValueError):
            full = int(year) + 2000 * (len(year) == 2) if year else _ANY_LEAP_YEAR
            iso = date(full, int(named["m"]), int(named["d"])).isoformat()
            return iso if year else NO_YEAR + iso[5:]
    return ""


def dates_in(paths: Sequence[Path]) -> tuple[str | None, list[str]]:
    """An `id_pattern` that finds a date in each file's name or path, and those dates."""
    found: list[tuple[str | None, list[str]]] = []
    for pattern in _IN_NAMES:
        matches = [re.search(pattern, path.name) or re.search(pattern, path.as_posix()) for path in paths]
        dates = [match[0] for match in matches if match and is_plainly_date(match[0])]
        if len(dates) == len(paths):
            found.append((f"(?P<date>{pattern})", dates))
    # A date that all the files share may be that of a folder above them.
    return max(found, key=lambda one: len(set(one[1])), default=(None, []))
