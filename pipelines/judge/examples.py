"""The judge's training examples of pairs and of extractions."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from random import Random
from typing import NamedTuple

import kb_data
import kbtools
from kbtools import Triple
from kbtools.language.inflection import lemmatize_verb
from pipelines.dualtkb.sentence_labels import resolve_span_labels

DATA_DIRECTORY = Path(__file__).parent
# The classes of a pair in the order of the judge's outputs, and their marks in variants.txt.
PAIR_LABELS = ["opposite", "same", "different"]
PAIR_MARKS = "!=~"
MAX_DIFFERENT_PAIRS = 24  # For one line of alternatives.txt.
SYNTHETIC_EXTRACTION_COUNT = 2000
CORRUPTION_RATE = 0.3
ROWS_PER_SUBJECT = 20


class Example(NamedTuple):
    item: list[Triple | str]  # One triple, two triples to compare, or a sentence and its triple.
    label: int
    is_held_out: bool = False


def read_rows(name: str, separator: str) -> list[list[str]]:
    return [line.split(separator) for line in (DATA_DIRECTORY / name).read_text(encoding="utf-8").splitlines()]


def load_variant_pairs(random: Random) -> Iterator[Example]:
    """A variant is a mark and then "HEAD>TAIL", "h:HEAD" or "TAIL"."""
    for head, relation, tail, *variants in read_rows("variants.txt", "|"):
        for variant in variants:
            text = variant[1:]
            if ">" in text:
                entities = text.split(">")
            elif text.startswith("h:"):
                entities = [text.removeprefix("h:"), tail]
            else:
                entities = [head, text]
            pair = [Triple(head, relation, tail), Triple(entities[0], relation, entities[1])]
            yield Example([*random.sample(pair, 2)], PAIR_MARKS.index(variant[0]))


def load_neighbor_pairs(kb_path: Path, random: Random) -> Iterator[Example]:
    """Triples paired with the triples that retrieval finds for them, which are given by line number."""
    lines = kb_path.read_text(encoding="utf-8").splitlines()
    for *triple, line_number, label in read_rows("neighbours.tsv", "\t")[1:]:
        relation, head, tail, _ = lines[int(line_number) - 1].split("\t")
        yield Example([*random.sample([Triple(*triple), Triple(head, relation, tail)], 2)], PAIR_LABELS.index(label))


def sample_alternative_pairs(random: Random) -> Iterator[Example]:
    """One field of a line lists distinct alternatives, "A, B, C", each with its synonyms, "A=A2=A3"."""
    for fields in read_rows("alternatives.txt", "|"):
        (index,) = (index for index, field in enumerate(fields) if ", " in field)
        groups = [
            [Triple(*fields)._replace(**{Triple._fields[index]: name}) for name in group.split("=")]
            for group in fields[index].split(", ")
        ]
        same_pairs = [pair for group in groups for pair in combinations(group, 2)]
        different_pairs = [
            (first, second) for group, other in combinations(groups, 2) for first in group for second in other
        ]
        different_pairs = random.sample(different_pairs, min(len(different_pairs), MAX_DIFFERENT_PAIRS))
        for pair in same_pairs:
            yield from (Example([*order], PAIR_LABELS.index("same")) for order in (pair, pair[::-1]))
        for pair in different_pairs:
            yield Example([*random.sample(pair, 2)], PAIR_LABELS.index("different"))
        for group in groups:
            if denial := _deny(random.choice(group)):
                yield Example([*random.sample([random.choice(group), denial], 2)], PAIR_LABELS.index("opposite"))


def _deny(triple: Triple) -> Triple | None:
    """Return None unless the relation is worded with a verb in the present tense or with a form of "be"."""
    verb, *words = triple.relation.split()
    if verb in ("is", "was"):
        return triple._replace(relation=" ".join([verb, "not", *words]))
    if verb.endswith("s"):
        return triple._replace(relation=" ".join(["does not", lemmatize_verb(verb), *words]))
    return None


def load_extractions(name: str, text_path: Path) -> Iterator[Example]:
    """Labeled triples that DualTKB extracted from sentences, which are given by line number."""
    lines = text_path.read_text(encoding="utf-8").splitlines()
    for line_number, *spans, label in read_rows(name, "\t")[1:]:
        sentence = lines[int(line_number) - 1]
        yield Example([sentence, resolve_span_labels(sentence, *spans)], int(label), int(line_number) % 10 == 0)


def load_specialist_extractions() -> Iterator[Example]:
    """Correct extractions on specialist and invented subjects, so that rare words are not a cue for errors."""
    for index, (sentence, *triple) in enumerate(read_rows("special.txt", "|")):
        yield Example([sentence, Triple(*triple)], 1, index // ROWS_PER_SUBJECT % 5 == 0)


def sample_synthetic_extractions(random: Random) -> Iterator[Example]:
    """Sentences of more varied syntax, with some of their triples reversed or negated."""
    pairs = [pair for pair in kbtools.read_sentence_pairs(kb_data.READING_EXAMPLES) if pair.triples]
    for pair in random.sample(pairs, SYNTHETIC_EXTRACTION_COUNT):
        triple = random.choice(pair.triples)
        yield Example([pair.sentence, triple], 1)
        head, relation, tail = triple
        if (opposite := kbtools.Schema().opposite(relation)) and random.random() < CORRUPTION_RATE:
            negative = random.choice([Triple(tail, relation, head), Triple(head, opposite, tail)])
            yield Example([pair.sentence, negative], 0)
