"""FewRel, Re-DocRED and SemEval-2010 Task 8 as labelled text."""

import gzip
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kbtools import Triple
from pipelines.dualtkb.paragraph_labels import LabelledText

SEMEVAL_RELATIONS = {
    "Component-Whole": "part of",
    "Instrument-Agency": "used by",
    "Member-Collection": "member of",
    "Cause-Effect": "causes",
    "Entity-Destination": "destination",
    "Content-Container": "contained in",
    "Message-Topic": "main subject",
    "Product-Producer": "produced by",
    "Entity-Origin": "derived from",
}
SUBJECT_PRONOUN = re.compile(r"\b(He|She|It|They|His|Her|Its|he|she)\b|^The [a-z]+ (is|was|has|had)\b")


def detokenize(tokens: Sequence[str]) -> str:
    text = re.sub(r"(?<=\w) - (?=\w)", "-", " ".join(" ".join(tokens).split()))
    text = re.sub(r'" (.*?) "', r'"\1"', text)
    return re.sub(r"(?<=[(\[$]) | (?=[.,;:!?)\]%]|['’]s\b|n't\b)", "", text)


def _read_records(file: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(file, "rt", encoding="utf-8") as stream:
        yield from map(json.loads, stream)


def _build_example(record: dict[str, Any], relation: str, domain: str) -> LabelledText:
    tokens = record["tokens"]
    head, tail = (detokenize(tokens[slice(*record[role])]) for role in ("head", "tail"))
    if record["relation"].endswith("(e2,e1)"):
        head, tail = tail, head
    sentence = detokenize(tokens)
    return LabelledText([sentence[:1].upper() + sentence[1:]], [[Triple(head, relation, tail)]], domain=domain)


def read_fewrel(directory: Path) -> list[LabelledText]:
    records = _read_records(directory / "fewrel.jsonl.gz")
    return [_build_example(record, record["relation"], "fewrel") for record in records]


def read_semeval(directory: Path) -> list[LabelledText]:
    records = _read_records(directory / "semeval.jsonl.gz")
    return [
        _build_example(record, SEMEVAL_RELATIONS[record["relation"].split("(")[0]], "semeval") for record in records
    ]


def read_redocred(directory: Path) -> list[LabelledText]:
    return list(map(_convert_document, _read_records(directory / "redocred.jsonl.gz")))


def _convert_document(record: dict[str, Any]) -> LabelledText:
    """A triple belongs to each sentence that mentions both ends. A pronoun counts as a mention of the first entity."""
    sentences = list(map(detokenize, record["sentences"]))
    names: list[dict[int, str]] = []  # For each entity, its name in each sentence that mentions it.
    for mentions in record["entities"]:
        names.append({})
        full_name = ""
        for mention in sorted(mentions, key=lambda mention: (mention["sentence"], mention["span"])):
            name = detokenize(record["sentences"][mention["sentence"]][slice(*mention["span"])])
            full_name = full_name or name
            names[-1].setdefault(mention["sentence"], full_name if name in full_name.split() else name)
    if topic := names[0].get(0):
        names[0] = {index: topic for index, text in enumerate(sentences) if SUBJECT_PRONOUN.search(text)} | names[0]
    triples: list[list[Triple]] = [[] for _ in sentences]
    for head, relation, tail in record["triples"]:
        for index in sorted(names[head].keys() & names[tail].keys()):
            triples[index].append(Triple(names[head][index], relation, names[tail][index]))
    return LabelledText(sentences, triples, domain="redocred")
