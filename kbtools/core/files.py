"""Reading input files, with limits on their size and nesting."""

import codecs
import io
import json
import os
import re
import stat
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any
lazy from tempfile import TemporaryDirectory

lazy import numpy as np
lazy import platformdirs

from kbtools.core import compression
from kbtools.core.errors import InputError, require

type StrPath = str | PathLike[str]

MAX_GIGABYTES = 8
MAX_TEXT_GIGABYTES = 2  # The capacity of an Arrow string array.
MAX_JSON_DEPTH = 500
BLOCK_SIZE = 1 << 22
ENCODING_BY_BYTE_ORDER_MARK = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_JSON_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))

_pipe_copies: ContextVar[tuple[ExitStack, dict[Path, Path]] | None] = ContextVar("pipe_copies", default=None)


def to_path(parameter: str, value: StrPath) -> Path:
    """Return `value` as a path, or raise an error that names `parameter`."""
    require(isinstance(value, str | PathLike), f"{parameter} must be a path, got {type(value).__name__}.")
    return Path(value)


def get_cache_directory() -> Path:
    return Path(os.environ.get("KBTOOLS_CACHE") or platformdirs.user_cache_dir("kbtools"))


def get_extension(path: Path) -> str:
    """Return the suffix that names the format: `.tsv` for both `a.TSV` and `a.tsv.gz`."""
    return (path.with_suffix("") if compression.get_compression_suffix(path) else path).suffix.lower()


@contextmanager
def buffer_pipes() -> Iterator[None]:
    """Inside this block a pipe can be opened repeatedly, because its first reader copies it to a temporary file."""
    with ExitStack() as stack, _pipe_copies.set(_pipe_copies.get() or (stack, {})):
        yield


@contextmanager
def open_raw(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` as a seekable stream, without decompressing it."""
    try:
        with ExitStack() as stack:
            owner, copies = _pipe_copies.get() or (stack, {})
            if path not in copies and stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
                copies[path] = Path(owner.enter_context(TemporaryDirectory(prefix="kbtools")), "pipe")
                with path.open("rb") as pipe, copies[path].open("wb") as copy:
                    copy.writelines(_limit_size(iter(partial(pipe.read, BLOCK_SIZE), b""), path, MAX_TEXT_GIGABYTES))
            yield stack.enter_context(copies.get(path, path).open("rb"))
    except OSError as error:
        raise InputError(path, f"can't be read: {error.strerror or error}.") from error


@contextmanager
def decompress(stream: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    """Decompress `stream` if the suffix of `path` or the stream's signature names a compression."""
    signature = stream.read(compression.SIGNATURE_LENGTH)
    stream.seek(0)
    suffix = compression.detect_compression(signature) or compression.get_compression_suffix(path)
    if not suffix:
        yield stream
        return
    try:
        with compression.open_compressed(stream, suffix, "rb") as decompressed:
            yield decompressed
    except Exception as error:
        if compression.is_decompression_error(error):
            raise InputError(path, f"the {suffix} data is damaged or truncated. Fetch the file again.") from error
        raise


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` as a seekable, decompressed stream."""
    with open_raw(path) as raw_stream, decompress(raw_stream, path) as stream:
        yield stream


def validate_size(path: Path, gigabytes: int, byte_count: int | None = None) -> None:
    """Refuse an input of `byte_count` bytes, by default its size on disk, if that exceeds `gigabytes`."""
    if (path.stat().st_size if byte_count is None else byte_count) > gigabytes * 10**9:
        raise InputError(path, f"holds over {gigabytes} GB, more than is read at once. Split it, or use Parquet.")


def _limit_size[T: (str, bytes)](blocks: Iterable[T], path: Path, gigabytes: int) -> Iterator[T]:
    """The size of compressed or piped data is known only as it is read."""
    total_length = 0
    for block in blocks:
        total_length += len(block) if isinstance(block, bytes) or block.isascii() else len(block.encode())
        validate_size(path, gigabytes, total_length)
        yield block


def read_bytes(path: Path, *, may_be_empty: bool = False, gigabytes: int = MAX_GIGABYTES) -> bytes:
    buffer = io.BytesIO()
    with open_bytes(path) as stream:
        validate_size(path, gigabytes)
        for block in _limit_size(iter(partial(stream.read, BLOCK_SIZE), b""), path, gigabytes):
            buffer.write(block)
    data = buffer.getvalue()
    if not may_be_empty and re.fullmatch(rb"(\xef\xbb\xbf)?\s*", data):
        raise InputError(path, "the file is empty.")
    return data


def _resolve_encoding(prefix: bytes, path: Path, encoding: str | None) -> str:
    marked = next((name for mark, name in ENCODING_BY_BYTE_ORDER_MARK.items() if prefix.startswith(mark)), None)
    try:
        io.TextIOWrapper(io.BytesIO(), marked or encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(path, f'no encoding is called "{encoding}".') from error
    return marked or encoding or "utf-8"


def decode_text(data: bytes, path: Path, encoding: str | None = None) -> str:
    """Decode the content of `path`. A byte-order mark overrides `encoding`."""
    encoding = _resolve_encoding(data, path, encoding)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        problem = f"not {encoding} text. Name its encoding, such as --encoding cp1252."
        raise InputError(path, problem, data.count(b"\n", 0, getattr(error, "start", 0)) + 1) from error


def iter_text_blocks(path: Path, encoding: str | None = None, *, translate_newlines: bool = True) -> Generator[str]:
    """Yield the text of `path` in blocks of whole lines. A byte-order mark overrides `encoding`."""
    with open_bytes(path) as stream:
        validate_size(path, MAX_TEXT_GIGABYTES)
        encoding = _resolve_encoding(stream.read(4), path, encoding)
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, newline=None if translate_newlines else "")
        blocks = iter(lambda: text.read(BLOCK_SIZE) + text.readline(MAX_TEXT_GIGABYTES * 10**9), "")
        try:
            for index, block in enumerate(_limit_size(blocks, path, MAX_TEXT_GIGABYTES)):
                if index == 0 and "\0" in block[:1000]:
                    raise InputError(path, "not a text file, or one that needs --encoding, such as utf-16-le.")
                yield block.removeprefix("\ufeff") if index == 0 else block
        except UnicodeError as error:
            # An incremental decoder does not know the line, so decode again what it has consumed.
            consumed_byte_count = stream.tell()
            stream.seek(0)
            decode_text(stream.read(consumed_byte_count), path, encoding)
            raise InputError(path, f"not {encoding} text: {error}.") from error


def read_text(path: Path, encoding: str | None = None, *, may_be_empty: bool = False) -> str:
    """Return the text of `path`, with `\\n` for every line break."""
    text = "".join(iter_text_blocks(path, encoding))
    if not may_be_empty and (not text or text.isspace()):
        raise InputError(path, "the file is empty.")
    return text


def iter_numbered_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield each non-blank line, stripped, after its line number. A file with none is an error."""
    lines = (line for block in iter_text_blocks(path, encoding) for line in block.removesuffix("\n").split("\n"))
    is_empty = True
    for line_number, line in enumerate(lines, 1):
        if text := line.strip():
            is_empty = False
            yield line_number, text
    if is_empty:
        raise InputError(path, "the file is empty.")


def read_numbered_lines(path: Path, encoding: str | None = None) -> dict[int, str]:
    return dict(iter_numbered_lines(path, encoding))


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    """Parse `text`, which starts at `line` of `path`."""
    if len(text) > MAX_JSON_DEPTH and _compute_json_depth_bound(text) > MAX_JSON_DEPTH:
        raise InputError(path, f"is nested more than {MAX_JSON_DEPTH} levels deep.", line)
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(path, f"not valid JSON: {error.msg}.", line + error.lineno - 1) from error
    except UnicodeEncodeError as error:
        problem = f"holds {error.object[error.start]!a}, a lone surrogate, which is half of a character."
        raise InputError(path, problem, None if "\n" in text.strip() else line) from error
    except ValueError as error:
        raise InputError(path, f"holds an integer of over {sys.get_int_max_str_digits()} digits.", line) from error
    return value


def _compute_json_depth_bound(text: str) -> int:
    """Return an upper bound of the nesting depth, which is exact if it exceeds `MAX_JSON_DEPTH`."""
    if (bracket_count := text.count("[") + text.count("{")) <= MAX_JSON_DEPTH:
        return bracket_count
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    codes = np.frombuffer(unescaped.translate(None, _NOT_JSON_STRUCTURE), np.uint8)
    is_quote = codes == ord('"')
    brackets = codes[~np.logical_xor.accumulate(is_quote) & ~is_quote]
    return int(np.where(np.isin(brackets, list(b"[{")), 1, -1).cumsum().max(initial=0))


def iter_json_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object of a JSON Lines file after its line number."""
    for line_number, text in iter_numbered_lines(path, encoding):
        record = None if text in ("[", "{") else parse_json(text, path, line_number)  # An indented document.
        if not isinstance(record, dict):
            raise InputError(path, "expected one JSON object on each line.", line_number)
        yield line_number, record


def read_json_lines(path: Path, encoding: str | None = None) -> dict[int, dict[str, Any]]:
    return dict(iter_json_lines(path, encoding))
