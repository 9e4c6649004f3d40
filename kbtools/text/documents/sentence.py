"""A sentence with its location and its context."""

from pathlib import Path
from typing import NamedTuple

from kbtools.core.files import get_extension

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", *WORKBOOK_EXTENSIONS)


class Sentence(NamedTuple):
    """Consecutive sentences with the same `source` and `section` are each other's context."""

    text: str
    source: str = ""
    line: int = 0  # From 1: the line, a table's row, a DOCX file's paragraph, or the index of a string.
    page: int = 0  # From 1: a PDF's page, or the sheet of a workbook that has several. Otherwise 0.
    heading: str = ""
    section: int = 0

    def format_location(self) -> str:
        """The file and the page, row, paragraph or line at which the sentence starts.

        >>> Sentence("Otters swim.", "notes.txt", 7).format_location()
        'notes.txt:7'
        >>> Sentence("Otters swim.", "book.pdf", 7, page=12).format_location()
        'book.pdf, page 12'
        >>> Sentence("Otters swim.", "abstracts.csv", 7).format_location()
        'abstracts.csv, row 7'
        """
        if not self.source:
            return f"#{self.line}"
        extension = get_extension(Path(self.source))
        if extension in TABLE_EXTENSIONS:
            sheet = f", sheet {self.page}" if self.page else ""
            return f"{self.source}{sheet}, row {self.line}"
        if self.page:
            return f"{self.source}, page {self.page}"
        if extension == ".docx":
            return f"{self.source}, paragraph {self.line}"
        return f"{self.source}:{self.line}"
