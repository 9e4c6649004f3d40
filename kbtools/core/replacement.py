"""Replacing several files of a directory as one transaction, which is rolled back after an error or a killed process.

The journal is a hidden subdirectory. It holds the `new` files until they move in, the `old` files once they have moved
out, and a manifest of the names. The transaction is complete when `new` is empty.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path

lazy import filelock

from kbtools.core.accounting import report_warning
from kbtools.core.errors import InputError

JOURNAL_NAME = ".kbtools-journal"
MANIFEST_NAME = "manifest.json"
TEMP_MANIFEST_NAME = "manifest.partial"
LOCK_NAME = "lock"
LOCK_TIMEOUT_SECONDS = 30


def replace_files(source_directory: Path, target: Path, last: str) -> None:
    """Move the files of `source_directory` to `target`. The file `last` is there only while all are of one run."""
    names = sorted((file.name for file in source_directory.iterdir()), key=lambda name: name == last)
    for name in names:
        if (target / name).is_dir() and not (source_directory / name).is_dir():
            raise InputError(target / name, "is a directory, but the output is a file. Nothing was replaced.")
    if len(names) == 1:  # One rename is atomic.
        (source_directory / names[0]).move_into(target)
        return
    journal = target / JOURNAL_NAME
    journal.mkdir()
    try:
        with _create_lock(journal):
            source_directory.move(journal / "new")
            (journal / "old").mkdir()
            (journal / TEMP_MANIFEST_NAME).write_text(json.dumps(names), encoding="ascii")
            (journal / TEMP_MANIFEST_NAME).rename(journal / MANIFEST_NAME)
            for name in reversed(names):
                if (target / name).exists(follow_symlinks=False):
                    (target / name).move_into(journal / "old")
            for name in names:
                (journal / "new" / name).move_into(target)
    finally:
        _close_journal(target)


def recover_directory(directory: Path) -> None:
    """Restore the old files of `directory` if a process was killed while it replaced them."""
    # A read-only directory can still be read, and so can one with a damaged manifest.
    with suppress(OSError, ValueError):
        if (directory / JOURNAL_NAME).is_dir() and _close_journal(directory):
            report_warning(directory, "restored the previous run, as the run that was replacing it was killed")


def _create_lock(journal: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(journal / LOCK_NAME, timeout=LOCK_TIMEOUT_SECONDS)


def _close_journal(directory: Path) -> bool:
    """Roll back an incomplete transaction, and delete the journal. Return whether it was incomplete. Idempotent."""
    journal = directory / JOURNAL_NAME
    manifest = journal / MANIFEST_NAME
    with _create_lock(journal):
        is_incomplete = manifest.exists() and any((journal / "new").iterdir())
        if is_incomplete:
            names = [Path(name).name for name in json.loads(manifest.read_bytes())]
            for name in reversed(names):
                if (directory / name).exists() and not (journal / "new" / name).exists():
                    (directory / name).move_into(journal / "new")
            for name in names:
                if (journal / "old" / name).exists(follow_symlinks=False):
                    (journal / "old" / name).move_into(directory)
        manifest.unlink(missing_ok=True)
        for name in ("new", "old"):
            shutil.rmtree(journal / name, ignore_errors=True)
        (journal / TEMP_MANIFEST_NAME).unlink(missing_ok=True)
    # Another process may hold the lock by now, so only an empty journal is removed.
    with suppress(OSError):
        (journal / LOCK_NAME).unlink(missing_ok=True)
        journal.rmdir()
    return is_incomplete
