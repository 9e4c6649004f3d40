"""A cache that may be deleted, damaged, shared or read-only without changing a result."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

lazy import xxhash

from kbtools.core.errors import InputError
from kbtools.core.files import get_cache_directory as get_cache_directory
from kbtools.core.files import open_raw
from kbtools.core.output import open_atomic_file

VERSION = 4  # Increment it when the same key would give a different value.
CHECKSUM_BYTES = 16


def compute_hash(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


def compute_file_hash(path: Path) -> str:
    with open_raw(path) as stream:
        return hashlib.file_digest(cast(io.BufferedReader, stream), xxhash.xxh3_128).hexdigest()


def load_or_build[T](
    namespace: str, key: object, build: Callable[[], T], dump: Callable[[T], bytes], parse: Callable[[bytes], T]
) -> T:
    """Return the value cached under `key` if its checksum matches; otherwise call `build` and cache the result."""
    path = get_cache_directory() / namespace / compute_hash(VERSION, key)
    with suppress(OSError), path.open("rb") as stream:
        checksum = stream.read(CHECKSUM_BYTES)
        payload = stream.read()
        if checksum == xxhash.xxh3_128_digest(payload):
            return parse(payload)
    value = build()
    payload = dump(value)
    with suppress(InputError), open_atomic_file(path) as output:
        output.writelines([xxhash.xxh3_128_digest(payload), payload])
    return value
