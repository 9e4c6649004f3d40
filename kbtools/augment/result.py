"""The result of `augment_kb`."""

from functools import cached_property
from pathlib import Path

import pyarrow as pa
lazy import pandas as pd

from kbtools.augment.export.directory import write_run_directory
from kbtools.augment.export.tables import build_decision_table, build_pair_table
from kbtools.augment.run import Run
from kbtools.core.files import StrPath
from kbtools.tables.writers import save_tables


class Augmentation(Run):
    """What `augment_kb` returns: the new `kb`, and the name of the `run`."""

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """A row for each candidate, in the order of the input."""
        return self._decision_table.to_pandas()

    @cached_property
    def _decision_table(self) -> pa.Table:
        return build_decision_table(self)

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write the directory that `augment-kb` writes."""
        write_run_directory(self, self._decision_table, Path(folder), force=force)

    def save_pairs(self, file: StrPath) -> None:
        """Write each sentence with its accepted and duplicate triples, as a table that `train` takes as pairs."""
        save_tables([build_pair_table(self)], Path(file))
