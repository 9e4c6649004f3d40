"""Matching column names, and building a table from the cells under a header."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import to_mask
from kbtools.tables.cells import Cells

SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "|": "bar"}


def normalize_column_name(name: str) -> str:
    """Return the form in which column names are matched.

    >>> normalize_column_name("#Head Entity"), normalize_column_name(":START_ID")
    ('headentity', 'startid')
    """
    return re.sub(r"(?<=.)[\s_-]+", "", name.lstrip("#:\ufeff").strip().lower())


def get_name_variants(header: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the normalized names of `header`, and the same without a suffix such as `id`."""
    exact_names = list(map(normalize_column_name, header))
    return exact_names, [re.sub(r"(?<=...)(id|name|text)$", "", name) for name in exact_names]


def match_columns(header: Sequence[str], aliases_by_role: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Return the column index of each role that `header` names. Earlier roles, and earlier aliases, take precedence."""
    variants = get_name_variants(header)
    index_by_role: dict[str, int] = {}
    for role, aliases in aliases_by_role.items():
        indices = (names.index(alias) for names in variants for alias in aliases if alias in names)
        if (index := next((index for index in indices if index not in index_by_role.values()), None)) is not None:
            index_by_role[role] = index
    return index_by_role


def rename_columns(
    header: Sequence[str], index_by_role: Mapping[str, int], reserved_names: Collection[str] = ()
) -> list[str]:
    """Name the columns of `index_by_role` after their roles, and give the others unique, non-empty names.

    >>> rename_columns(["From", "note", "note", ""], {"head": 0})
    ['head', 'note', 'note_3', 'column_4']
    """
    role_by_index = {index: role for role, index in index_by_role.items()}
    used_names = {*index_by_role, *reserved_names}
    names = []
    for index, name in enumerate(header):
        while index not in role_by_index and (not name or name in used_names):
            name = f"{name or 'column'}_{index + 1}"
        used_names.add(name)
        names.append(role_by_index.get(index, name))
    return names


def is_default_header(row: Sequence[str]) -> bool:
    """Return whether `row` only numbers the columns, as pandas, R and Spark do where they have no names.

    >>> is_default_header(["", "0", "1", "2"]), is_default_header(["V1", "V2", "V3"]), is_default_header(["1", "2"])
    (True, True, False)
    """
    names = list(row[1:] if row and row[0] in ("", "Unnamed: 0") else row)
    first = re.fullmatch(r"(|V|X|_c|col(?:umn)?[_ ]?|field_?)([01])", names[0] if names else "", re.IGNORECASE)
    if not first or first[0] == "1":
        return False
    return names == [f"{first[1]}{int(first[2]) + index}" for index in range(len(names))]


def select_body(cells: Cells, header_index: int) -> Cells:
    """Return the rows under the header, without a Markdown rule and the copies of it in concatenated files."""
    header = [name.lower() for name in cells.first_rows[header_index]]
    body = cells.omit(np.arange(len(cells)) < header_index, "above the header").skip(1)
    if cells.separator == "|" and body.first_rows and re.fullmatch(r"[-:]*---[-:]*", "".join(body.first_rows[0])):
        body = body.skip(1)
    is_copy = to_mask(pc.equal(pc.utf8_lower(body.get_column(len(header) - 1)), header[-1])).copy()
    rows = body.rows.filter(is_copy).to_pylist()
    is_copy[np.flatnonzero(is_copy)] = [
        [cell.lower().lstrip("\ufeff") for cell in row[: len(header)]] == header for row in rows
    ]
    return body.omit(is_copy, "repeats of the header")


def build_named_table(cells: Cells, names: Sequence[str], *, has_header: bool) -> pa.Table:
    """Return `cells` as text columns called `names`. A column with neither a name nor a value is dropped."""
    # In a sheet no cell can have shifted, so a note beside the table is one more column.
    if cells.separator and len(wide_indices := np.flatnonzero(cells.widths > len(names))):
        reference = "the header has" if has_header else "the other rows have"
        problem = f"found {cells.widths[wide_indices[0]]} fields where {reference} {len(names)}."
        if separator_name := SEPARATOR_NAMES.get(cells.separator):
            problem += f" Put quotes around a value that holds a {separator_name}."
        raise cells.make_error(wide_indices[0], problem)
    names = rename_columns([*names, *[""] * (int(cells.widths.max(initial=0)) - len(names))], {})
    filled_indices = set(cells.find_filled_columns())
    return pa.table(
        {
            name: cells.get_column(index)
            for index, name in enumerate(names)
            if index in filled_indices or not name.startswith("column_")
        }
    )
