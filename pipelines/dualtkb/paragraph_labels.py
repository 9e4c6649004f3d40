"""The labelled paragraphs. Labels point at words by position, so that the repository holds none of the text."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kbtools import Triple
from kbtools.dualtkb.set_actions import Step, decode_phrase
from kbtools.dualtkb.sources import Source

LABELS = Path(__file__).with_name("paragraph_labels.tsv")
DEV_INTERVAL = 13  # A paragraph whose number is a multiple of this is never trained on.
BULLET = re.compile(r"^-\s+")


class LabelledText(NamedTuple):
    sentences: list[str]
    triples: list[list[Triple]]  # For each sentence.
    id: str = ""
    domain: str = ""


def is_dev(paragraph: LabelledText) -> bool:
    return int(paragraph.id[1:]) % DEV_INTERVAL == 0


def read_paragraphs(data_directory: Path) -> list[LabelledText]:
    """In the order in which they were labelled. A sentence is a range of characters, and a phrase is word pointers."""
    lines = (data_directory / "documents/train.jsonl").read_text(encoding="utf-8").split("\n")
    records = {record["id"]: record for record in map(json.loads, filter(None, lines))}
    paragraphs = []
    for block in LABELS.read_text(encoding="utf-8").split("@")[1:]:
        header, *rows = (line.split("\t") for line in block.splitlines())
        record = records[header[0]]
        bounds = [map(int, span.split("-")) for span in header[1].split()]
        sentences = [BULLET.sub("", record["text"][start:stop].strip()) for start, stop in bounds]
        source = Source.from_text(sentences)
        triples: list[list[Triple]] = [[] for _ in sentences]
        for sentence, head, relation, tails in rows:
            for tail in tails.split(";"):
                triple = Triple(resolve_pointers(head, source), relation, resolve_pointers(tail, source))
                triples[int(sentence)].append(triple)
        paragraphs.append(LabelledText(sentences, triples, record["id"], record["domain"]))
    return paragraphs


def resolve_pointers(pointers: str, source: Source) -> str:
    """`7-9` is words 7 to 9, `7l` is word 7 in lower case, and anything else is an inflected word, spelled out."""
    parts: list[str | list[Step]] = []
    for pointer in pointers.split():
        if match := re.fullmatch(r"(\d+)(?:-(\d+))?(l?)", pointer):
            positions = range(int(match[1]), int(match[2] or match[1]) + 1)
            steps = [Step(position + 1, len(match[3])) for position in positions]
            if parts and isinstance(parts[-1], list):
                parts[-1].extend(steps)
            else:
                parts.append(steps)
        else:
            parts.append(pointer)
    return " ".join(part if isinstance(part, str) else decode_phrase(part, source, ()) for part in parts)


def read_written_examples(file: Path) -> list[LabelledText]:
    """Model-written sentences, each on a line that starts with `>`, over its `head|relation|tail;tail` lines."""
    examples: list[LabelledText] = []
    for line in file.read_text(encoding="utf-8").splitlines():
        if line.startswith(">"):
            examples.append(LabelledText([line[1:].strip()], [[]]))
        elif len(fields := line.split("|")) == 3:
            examples[-1].triples[0].extend(expand_lists(fields))
    return examples


def expand_lists(fields: Sequence[str]) -> list[Triple]:
    heads, relation, tails = fields
    return [
        Triple(head.strip(), relation.strip(), tail.strip()) for head in heads.split(";") for tail in tails.split(";")
    ]
