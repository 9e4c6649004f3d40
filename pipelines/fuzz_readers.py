"""Mutation testing of the readers: every input must load, or raise a `KBToolsError`.

python -m pipelines.fuzz_readers [--count 20000] [--seed 0] [--keep DIRECTORY] [SAMPLE ...]
"""

import argparse
import faulthandler
import gc
import io
import random
import re
import sys
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import kbtools
from kbtools.core.accounting import collect_notices
from pipelines.fuzz_samples import SAMPLE_NAMES, build_archive, get_reader, write_samples

MAIN_MEMBERS = ("xl/worksheets/sheet1.xml", "word/document.xml", "content.xml")
TOKENS = [
    *(character.encode() for character in "\t\n\r,;|\"'\\#=<>[]{}:&/ _\0é\ufeff\u2028"),
    *(b"", b"null", b"true", b"[]", b"{}", b'""', b"-1", b"0", b"1e999", b"NaN", b"9" * 30, b"\\ud800", b"\xff"),
    *(b"head", b"relation", b"tail", b"weight", b"label", b"origin_run", b"head_term", b"/c/en/", b"/r/", b"<!--"),
]


class Failure(NamedTuple):
    data: bytes
    traceback: str


def mutate_bytes(data: bytes, rng: random.Random) -> bytes:
    """Apply one to three edits to `data`."""
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        end = min(start + rng.choice([1, 2, 8, 40]), len(data))
        match rng.randrange(8):
            case 0:
                data = data[:start] + rng.randbytes(end - start) + data[end:]
            case 1:
                data = data[:start] + data[end:]
            case 2:
                data = data[:start] + data[start:end] * rng.choice([2, 3, 50]) + data[end:]
            case 3:
                data = data[:start] + rng.choice(TOKENS) + data[start:]
            case 4 if rng.random() < 0.3:
                data = data[:start]
            case _:
                # Replacing a whole value keeps the syntax valid, and so reaches the code behind the parser.
                if values := list(re.finditer(rng.choice([rb'"[^"]*"', rb"[\w.]+", rb"\[[^][]*\]|\{[^{}]*\}"]), data)):
                    value = rng.choice(values)
                    replacement = rng.choice([rng.choice(TOKENS), rng.choice(values)[0]])
                    data = data[: value.start()] + replacement + data[value.end() :]
    return data


def mutate_archive(members: dict[str, bytes], rng: random.Random) -> bytes:
    """Return a zip archive of `members` with one of them mutated, and its checksum valid."""
    main_names = [name for name in MAIN_MEMBERS if name in members]
    name = rng.choice([*main_names, rng.choice(list(members))])
    return build_archive(members | {name: mutate_bytes(members[name], rng)})


def generate_mutations(original: bytes, rng: random.Random) -> Iterator[bytes]:
    members = {}
    if original.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(original)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    while True:
        yield mutate_archive(members, rng) if members and rng.random() < 0.8 else mutate_bytes(original, rng)


def run_mutations(path: Path, count: int, seed: int) -> Iterator[str | Failure]:
    """Read `count` mutations of the sample at `path`. Yield "loaded", "refused" or a `Failure` for each."""
    read = get_reader(path)
    mutated_path = path.with_name(f"mutated_{path.name}")
    result_by_hash: dict[int, str | Failure] = {}  # A mutation that repeats is read once.
    for data in islice(generate_mutations(path.read_bytes(), random.Random(f"{seed} {path.name}")), count):
        if hash(data) not in result_by_hash:
            mutated_path.write_bytes(data)
            result_by_hash[hash(data)] = _classify_result(read, mutated_path)
        yield result_by_hash[hash(data)]


def _classify_result(read: Callable[[Path], object], path: Path) -> str | Failure:
    try:
        with collect_notices():
            read(path)
    except kbtools.KBToolsError:
        return "refused"
    except KeyboardInterrupt:
        raise
    except BaseException:  # A Rust panic is not an Exception.
        return Failure(path.read_bytes(), traceback.format_exc())
    return "loaded"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="*", metavar="SAMPLE", help=f"{', '.join(SAMPLE_NAMES)}, or a file.")
    parser.add_argument("--count", type=int, default=20_000, help="Mutations of each sample.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="Work in this directory, where the input of a crash then remains.")
    arguments = parser.parse_args()
    faulthandler.enable()
    seen_errors = set()
    with TemporaryDirectory() as temp_directory:
        directory = arguments.keep or Path(temp_directory)
        directory.mkdir(parents=True, exist_ok=True)
        write_samples(directory)
        gc.freeze()  # Otherwise each full collection traverses the imported libraries.
        print("sample\tloaded\trefused\tfailed")
        for name in arguments.samples or SAMPLE_NAMES:
            path = directory / name if name in SAMPLE_NAMES else Path(name).copy_into(directory)
            counts = Counter[str]()
            for result in run_mutations(path, arguments.count, arguments.seed):
                counts["failed" if isinstance(result, Failure) else result] += 1
                if isinstance(result, Failure):
                    location = tuple(re.findall(r'File ".*", line \d+', result.traceback))
                    if location not in seen_errors:
                        seen_errors.add(location)
                        print(f"{name}: {result.data[:600]!r}\n{result.traceback}", file=sys.stderr)
            print(name, counts["loaded"], counts["refused"], counts["failed"], sep="\t", flush=True)
    sys.exit(bool(seen_errors))


if __name__ == "__main__":
    main()
