"""The examples file: xz-compressed JSON Lines, which holds all that training needs but the base model."""

import json
import lzma
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

type Task = Literal["truth", "extraction", "pair"]


class Record(NamedTuple):
    source: str
    task: Task
    repeat_count: int  # In one epoch. It is 0 for a validation example.
    label: int
    segments: list[str]


def write_records(records: Iterable[Record], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with lzma.open(path, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in sorted(records))


def read_records(path: Path) -> list[Record]:
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return [Record(*json.loads(line)) for line in file]
