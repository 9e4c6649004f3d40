"""Compressed streams: gzip, bzip2, xz and Zstandard."""

import re
from pathlib import Path
from typing import IO, Literal, cast
lazy from compression import bz2, lzma, zstd

lazy from isal import igzip, isal_zlib

SIGNATURE_BY_SUFFIX = {
    ".gz": rb"\x1f\x8b\x08",
    ".bz2": rb"BZh[1-9]1AY&SY",
    ".xz": rb"\xfd7zXZ\x00",
    ".zst": rb"\x28\xb5\x2f\xfd",
}
SIGNATURE_LENGTH = 10


def get_compression_suffix(path: Path) -> str | None:
    """Return the suffix of `path` if it names a compression."""
    return suffix if (suffix := path.suffix.lower()) in SIGNATURE_BY_SUFFIX else None


def detect_compression(prefix: bytes) -> str | None:
    """Return the suffix of the compression whose signature starts `prefix`."""
    return next((suffix for suffix, signature in SIGNATURE_BY_SUFFIX.items() if re.match(signature, prefix)), None)


def open_compressed(stream: IO[bytes], suffix: str, mode: Literal["rb", "wb"]) -> IO[bytes]:
    """Wrap `stream` in the compression that `suffix` names. Closing the result leaves `stream` open."""
    match suffix:
        case ".gz":
            # With no name and no time in the header, equal data gives equal files.
            return cast(IO[bytes], igzip.IGzipFile("", mode, fileobj=stream, mtime=0))
        case ".bz2":
            return bz2.BZ2File(stream, mode)
        case ".xz":
            return lzma.LZMAFile(stream, mode)
    return cast(IO[bytes], zstd.ZstdFile(stream, mode))


def is_decompression_error(error: Exception) -> bool:
    """Return whether `error` is how a decompressor reports damaged data. gzip and bzip2 use an OSError for that."""
    if isinstance(error, OSError):
        return error.errno is None
    return isinstance(error, (EOFError, cast(type, isal_zlib.error), lzma.LZMAError, zstd.ZstdError))
