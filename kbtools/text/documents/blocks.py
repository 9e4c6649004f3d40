"""What every format's reader yields: blocks of text without markup."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from kbtools.text.documents.cleaning import remove_citations

_PLACEHOLDER = re.compile(r"[-–—]*")  # What a table shows in a cell that has no value.


class Line(NamedTuple):
    text: str
    number: int
    page: int = 0


class Block(NamedTuple):
    """A paragraph is split into sentences, a row is one sentence, and a heading starts a section."""

    kind: Literal["paragraph", "row", "heading"]
    lines: Sequence[Line]  # Wrapped lines, which a sentence may cross.

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)


class Row(NamedTuple):
    cells: Sequence[str]
    number: int
    page: int = 0


def build_row_blocks(header: Sequence[str], rows: Iterable[Row]) -> Iterator[Block]:
    """One block for each row: its first cell, then `header: cell` for each other filled cell.

    >>> row = Row(["Otter", "mammal", "", "rivers, lakes"], 1)
    >>> next(build_row_blocks(["Name", "Type", "Diet", "Habitat"], [row])).text
    'Otter; Type: mammal; Habitat: rivers, lakes'
    """
    names = list(map(_clean_cell, header))
    for row in rows:
        cells = list(map(_clean_cell, row.cells))
        if cells == names:  # A long table repeats its header.
            continue
        pairs = zip_longest(["", *names[1:]], cells, fillvalue="")
        if parts := [f"{name}: {cell}" if name else cell for name, cell in pairs if not _PLACEHOLDER.fullmatch(cell)]:
            yield Block("row", [Line("; ".join(parts), row.number, row.page)])


def _clean_cell(text: str) -> str:
    return remove_citations(" ".join(text.split()))[0].strip().removesuffix(":")
