"""Atomic output: each file or directory is written beside its target and then renamed."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

lazy import filelock
lazy import xxhash

from kbtools.core.compression import get_compression_suffix, open_compressed
from kbtools.core.errors import InputError
from kbtools.core.files import StrPath, get_cache_directory
from kbtools.core.replacement import recover_directory, replace_files

_reserved_directories: ContextVar[tuple[Path, ...]] = ContextVar("reserved_directories", default=())


def validate_output_is_not_input(output: Path | None, *inputs: StrPath | None) -> None:
    """Refuse an `output` that is one of `inputs`."""
    for source in map(Path, filter(None, inputs)):
        if output and output.exists() and source.exists() and output.samefile(source):
            raise InputError(output, "is also an input, and inputs are never changed. Choose another output.")


def validate_output_directory(directory: Path, *, force: bool = False) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(directory, "is a file, but the output is a directory.")
    if directory.exists() and not force and any(not file.match(".*.partial") for file in directory.iterdir()):
        raise InputError(directory, "is not empty. Choose another directory, or write into it with --force.")


@contextmanager
def reserve_output_directory(directory: Path, *, force: bool = False) -> Iterator[None]:
    """Validate `directory`, and refuse it to other threads and processes until the block ends. It is reentrant."""
    resolved = directory.resolve()
    with ExitStack() as stack:
        if resolved not in _reserved_directories.get():
            lock_path = get_cache_directory() / "locks" / xxhash.xxh3_128_hexdigest(bytes(resolved))
            # A cache that cannot be written must not prevent the run.
            with suppress(OSError):
                try:
                    stack.enter_context(filelock.FileLock(lock_path, blocking=False))
                except filelock.Timeout as error:
                    raise InputError(directory, "another run is writing to it. Choose another directory.") from error
            stack.enter_context(_reserved_directories.set((*_reserved_directories.get(), resolved)))
        recover_directory(directory)
        validate_output_directory(directory, force=force)
        yield


@contextmanager
def _create_temp_path(target: Path) -> Iterator[Path]:
    temp_path = target.parent / f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.partial"
    # The parent of a mounted volume or a home directory may be read-only.
    if target.is_dir() and not os.access(target.parent, os.W_OK):
        temp_path = target / temp_path.name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temp_path
    except OSError as error:
        raise InputError(target, f"can't be written: {error.strerror or error}.") from error
    finally:
        if temp_path.is_dir():
            shutil.rmtree(temp_path)
        elif temp_path.exists():
            temp_path.unlink()


@contextmanager
def open_atomic_file(target: Path) -> Iterator[IO[bytes]]:
    """Open a stream that becomes `target` if the block succeeds. A suffix such as `.gz` compresses it."""
    with _create_temp_path(target) as temp_path:
        with temp_path.open("wb") as stream:
            if suffix := get_compression_suffix(target):
                with open_compressed(stream, suffix, "wb") as compressed:
                    yield compressed
            else:
                yield stream
        temp_path.replace(target)


@contextmanager
def create_atomic_directory(target: Path, *, force: bool = False, last: str = "") -> Iterator[Path]:
    """Create a directory whose files move to `target` if the block succeeds. Other files in `target` stay.

    If `target` exists they move one by one, and the file named `last` signals that all are there.
    """
    with reserve_output_directory(target, force=force), _create_temp_path(target.absolute()) as temp_directory:
        temp_directory.mkdir()
        yield temp_directory
        validate_output_directory(target, force=force)  # The lock does not reach other machines.
        if target.exists():
            replace_files(temp_directory, target, last)
        else:
            temp_directory.rename(target)
