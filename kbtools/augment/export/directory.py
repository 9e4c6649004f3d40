"""The output directory of a run."""

from pathlib import Path

import pyarrow as pa

from kbtools.augment.export.report import write_report
from kbtools.augment.export.sheet import write_review_sheet
from kbtools.augment.export.tables import build_silent_table
from kbtools.augment.run import Run
from kbtools.core.arrow import build_table
from kbtools.core.output import create_atomic_directory
from kbtools.kb.io import save
from kbtools.tables.writers import save_tables

FILE_NAMES = ("kb.parquet", "added.tsv", "decisions.tsv", "silent.tsv", "review.xlsx", "report.html")


def write_run_directory(run: Run, decisions: pa.Table, output_directory: Path, *, force: bool) -> None:
    with create_atomic_directory(output_directory, force=force, last="kb.parquet") as directory:
        save(run.kb, directory / "kb.parquet")
        save_tables([build_table(run.added, "head relation tail")], directory / "added.tsv")
        save_tables([decisions], directory / "decisions.tsv")
        save_tables([build_silent_table(run)], directory / "silent.tsv")
        write_review_sheet(decisions, directory / "review.xlsx")
        write_report(run, decisions, directory / "report.html")
