"""Writing a command's results to a file, a pipe or a terminal."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

lazy import pyarrow as pa
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

from kbtools.core.accounting import escape_control_characters
from kbtools.core.accounting import format_count as format_count
from kbtools.core.files import StrPath
from kbtools.core.output import validate_output_is_not_input
lazy from kbtools.tables.writers import WRITERS, save_tables, validate_extension, write_tsv

MAX_TERMINAL_ROW_COUNT = 200


def check_output(output: Path | None, *inputs: StrPath | None, also: Sequence[str] = ()) -> None:
    """Refuse an `output` that is an input, or whose extension is neither a table's nor in `also`."""
    validate_output_is_not_input(output, *inputs)
    if output:
        validate_extension(output, list(dict.fromkeys([*WRITERS, *also])))


def write_results(tables: Iterable[pa.Table], output: Path | None, shown: Sequence[str] = ()) -> None:
    """Write to `output`; without one, write TSV to a pipe, or a table of the `shown` columns to a terminal."""
    if output:
        save_tables(tables, output)
    elif not sys.stdout.isatty():
        write_tsv(tables, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        rows: list[dict[str, object]] = []
        row_count = 0
        for table in tables:
            visible = table.select([name for name in shown or table.column_names if name in table.column_names])
            rows += visible.slice(0, MAX_TERMINAL_ROW_COUNT - len(rows)).to_pylist()
            row_count += len(table)
        if rows:
            _print_table(rows)
        if row_count > len(rows):
            print_status(f"The first {len(rows)} of {row_count:,} rows. For all of them, give -o or a pipe.")


def _print_table(rows: list[dict[str, object]]) -> None:
    table = Table(*(Column(_format_cell(name)) for name in rows[0]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_format_cell, row.values()))
    Console().print(table)


def _format_cell(value: object) -> Text:
    """Return a `Text`, because rich would interpret the markup in a string."""
    if isinstance(value, float):
        return Text(f"{value:.2f}")
    return Text("" if value is None else _make_printable(str(value)))


def print_metrics(metrics: Mapping[str, object], as_json: bool, indent: str = "") -> None:
    if as_json:
        print_text(json.dumps(metrics, indent=2, ensure_ascii=(sys.stdout.encoding or "utf-8").lower() != "utf-8"))
        return
    name_width = max(map(len, metrics), default=0)
    for name, value in metrics.items():
        if not isinstance(value, Mapping):
            print_text(f"{indent}{name:<{name_width}}  {value:>11,}")
        elif value:
            print_text(f"\n{name}")
            print_metrics(value, as_json, "  ")


def print_text(text: str) -> None:
    """Print `text` on standard output, with its control characters escaped."""
    print(_make_printable(text))


def _make_printable(text: str) -> str:
    """Escape control characters, and those that the encoding of standard output lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return escape_control_characters(text).encode(encoding, "backslashreplace").decode(encoding)


def print_status(message: str) -> None:
    """Print `message` on standard error, with its control characters escaped."""
    print(escape_control_characters(message), file=sys.stderr)
