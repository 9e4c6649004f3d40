"""Telling a reviewer's edit from what a spreadsheet does to a cell when it opens and saves a file."""

import re
from calendar import month_name
from decimal import Decimal, InvalidOperation

from kbtools.tables.workbook import CELL_CHARACTERS

SPREADSHEET_DIGITS = 15
MONTHS = [name.lower() for name in month_name]  # From index 1.
ERROR_VALUE = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")


def is_unedited(cell: str, original: str) -> bool:
    """Return whether `cell` is `original`, perhaps as a spreadsheet rewrites a number, a date or a formula.

    >>> is_unedited("7", "007"), is_unedited("2-Sep", "SEPT2"), is_unedited("8", "007")
    (True, True, False)
    """
    if cell.split() in (original.split(), original[:CELL_CHARACTERS].split()):
        return True
    if original.lower() in ("true", "false"):
        return cell == original.upper() or (cell == original.lower() and original.istitle())
    number = _parse_number(cell)
    if (original_number := _parse_number(original)) is not None and number is not None:
        return _is_reformatted_number(cell, number, original_number)
    if original.startswith(("=", "+", "-", "@")) and original_number is None:
        return number is not None or bool(ERROR_VALUE.fullmatch(cell)) or cell in (f"={original}", f"'{original}")
    return _is_reformatted_date(cell, original)


def _parse_number(text: str) -> Decimal | None:
    digits = re.sub(r",(?=\d{3}\b)", "", text).removesuffix("%")
    try:
        number = Decimal(digits)
    except InvalidOperation:
        return None
    if not number.is_finite() or abs(number.adjusted()) > 308:
        return None
    return number / 100 if text.endswith("%") else number


def _is_reformatted_number(cell: str, number: Decimal, original_number: Decimal) -> bool:
    # Scientific notation shows only a few digits, and a cell holds only SPREADSHEET_DIGITS.
    digit_count = len(number.as_tuple().digits) if "E" in cell else SPREADSHEET_DIGITS
    return abs(number - original_number) < Decimal(10) ** (original_number.adjusted() - digit_count + 1)


def _is_reformatted_date(cell: str, original: str) -> bool:
    """A date in another layout has the fields of the original. One in the same layout was typed."""
    fields = _split_date(cell)
    original_fields = _split_date(original)
    if len(original_fields) < 2 or not fields or _get_layout(cell) == _get_layout(original):
        return False
    # The spreadsheet may add a year, a day or a time.
    return all(fields.count(field) >= original_fields.count(field) for field in original_fields)


def _get_layout(text: str) -> str:
    return re.sub(r"[a-zA-Z]+", "a", re.sub(r"\d+", "0", text))


def _split_date(text: str) -> list[int]:
    """Return the numbers of a date or a time, with a month as its number and a year as two digits; or else none."""
    if not re.fullmatch(r"[a-zA-Z\d][a-zA-Z\d ,/:-]*", text):
        return []
    fields = []
    for token in re.findall(r"\d+|[a-z]+", text.lower()):
        month = next((number for number, name in enumerate(MONTHS) if len(token) > 2 and name.startswith(token)), None)
        if token.isdigit() and len(token) <= 4:
            fields.append(int(token) % 100)
        elif month:
            fields.append(month)
        elif token not in ("t", "am", "pm"):
            return []
    return fields
