"""Downloading the public knowledge bases."""

import io
import time
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Literal

import requests

from kbtools.core.cache import get_cache_directory
from kbtools.core.errors import InputError, KBToolsError, require
from kbtools.core.files import StrPath, open_bytes
from kbtools.core.progress import show_progress

type Dataset = Literal["conceptnet", "cn100k"]

DATASETS = {
    "conceptnet": ("https://s3.amazonaws.com/conceptnet/downloads/2019/edges", ["conceptnet-assertions-5.7.0.csv.gz"]),
    "cn100k": (
        "https://ttic.uchicago.edu/~kgimpel/comsense_resources",
        ["train100k.txt.gz", "dev1.txt.gz", "dev2.txt.gz", "test.txt.gz"],
    ),
}
MAX_RETRY_COUNT = 4  # Of consecutive attempts that get no further.
RETRY_DELAY_SECONDS = 0.25  # It doubles with each retry.
TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 16


def download(dataset: Dataset, folder: StrPath | None = None, *, mirror: str | None = None) -> list[Path]:
    """Fetch a data set's files, unless they exist and are intact. The knowledge base is the first.

    `mirror` is the URL of a directory that holds the same files.
    """
    require(dataset in DATASETS, f'No data set is called "{dataset}". Choose {" or ".join(DATASETS)}.')
    base_url, names = DATASETS[dataset]
    files = [Path(folder or get_cache_directory() / "downloads" / dataset) / name for name in names]
    for file in files:
        if not _is_intact(file):
            _download_file(f"{(mirror or base_url).rstrip('/')}/{file.name}", file)
    return files


def _is_intact(file: Path) -> bool:
    """No checksums are published, but gzip carries its own."""
    try:
        with open_bytes(file) as stream, show_progress(f"Checking {file.name}"):
            return stream.seek(0, io.SEEK_END) > 0
    except InputError:
        return False


def _download_file(url: str, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent, prefix=".partial") as temp_directory:
            temp_path = Path(temp_directory, file.name)
            with temp_path.open("wb") as output:
                _fetch_with_retries(url, output)
            require(_is_intact(temp_path), f"The download of {url} is damaged or truncated. Try again.")
            temp_path.replace(file)
    except OSError as error:
        raise KBToolsError(f"Can't download {url}: {error}. Check the connection, or give --mirror.") from error


def _fetch_with_retries(url: str, output: IO[bytes]) -> None:
    retry_count = 0
    max_byte_count = 0
    while True:
        try:
            return _fetch_remainder(url, output)
        except requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError:
            retry_count = 0 if output.tell() > max_byte_count else retry_count + 1
            max_byte_count = max(max_byte_count, output.tell())
            if retry_count > MAX_RETRY_COUNT:
                raise
            time.sleep(RETRY_DELAY_SECONDS * 2**retry_count)


def _fetch_remainder(url: str, output: IO[bytes]) -> None:
    """Append the bytes of `url` that `output` lacks, or start again if the server ignores the range."""
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={output.tell()}-"} if output.tell() else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            output.seek(0)
            output.truncate()
        length = response.headers.get("Content-Length", "")
        total = output.tell() + int(length) if length.isdecimal() else None
        with show_progress(f"Downloading {url.rpartition('/')[2]}", total) as update_progress:
            for chunk in response.iter_content(CHUNK_BYTES):
                output.write(chunk)
                update_progress(output.tell())
