"""Labelled prose recast as documents lay it out: under a heading, as a bulleted list, and as a table's rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from random import Random

from kbtools import Triple
from kbtools.dualtkb.tokens import detokenize_phrase
from pipelines.dualtkb.paragraph_labels import LabelledText

ITEM_SEPARATOR = r"(?:,? (?:and|or) |, )(?:an? |the )?"
COLUMN_NAMES = {
    "IsA": ["Type", "Kind", "Class", "Category", "Group", "Is a"],
    "Synonym": ["Other name", "Also known as", "Synonym", "Also called"],
    "HasA": ["Has", "Features", "Parts", "Contains"],
    "PartOf": ["Part of"],
    "MadeOf": ["Material", "Made of", "Ingredients", "Made from"],
    "UsedFor": ["Use", "Used for", "Purpose", "Function", "Uses"],
    "AtLocation": ["Location", "Habitat", "Found in", "Lives in", "Where"],
    "HasProperty": ["Property", "Properties", "Color", "Traits"],
    "CapableOf": ["Can", "Abilities", "Behavior", "What it does"],
    "Causes": ["Causes", "Effects", "Leads to"],
    "HasPrerequisite": ["Requires", "Needs", "Requirements"],
    "CreatedBy": ["Made by", "Created by"],
}


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def choose_heading(example: LabelledText, random: Random) -> str:
    """The subject of the first sentence, as a title; "" if it has none."""
    if not example.triples[0]:
        return ""
    topic = example.triples[0][0].head
    return topic.title() if topic.islower() and random.random() < 0.2 else capitalize_first(topic)


def convert_to_lists(example: LabelledText, random: Random) -> LabelledText:
    """Each sentence that ends in an enumeration of tails becomes a lead-in and its items."""
    sentences = []
    triples = []
    for sentence, sentence_triples in zip(example.sentences, example.triples, strict=True):
        lead_in, items = _split_enumeration(sentence, sentence_triples)
        if not items:
            sentences.append(sentence)
            triples.append(sentence_triples)
            continue
        unit_triples: list[list[Triple]] = [[] for _ in range(len(items) + 1)]
        for triple in sentence_triples:
            ends = (f" {triple.head}", f" {triple.tail}")
            owners = (index for index, item in enumerate(items, 1) if any(end.endswith(f" {item}") for end in ends))
            unit_triples[next(owners, 0)].append(triple)
        is_capitalized = random.random() < 0.5
        sentences += [lead_in + random.choice([":", ":", ":", ""])]
        sentences += [capitalize_first(item) if is_capitalized else item for item in items]
        triples += unit_triples
    return example._replace(sentences=sentences, triples=triples)


def _split_enumeration(sentence: str, triples: Sequence[Triple]) -> tuple[str, list[str]]:
    groups = defaultdict(list)
    for head, relation, tail in triples:
        groups[head, relation].append(tail.split())
        groups[tail, f"inverse {relation}"].append(head.split())
    for phrases in sorted(groups.values(), key=len, reverse=True):
        shared_length = len(list(takewhile(lambda words: len(set(words)) == 1, zip(*phrases, strict=False))))
        items = [" ".join(words[shared_length:]) for words in phrases]
        pattern = r" (?:an? |the )?" + ITEM_SEPARATOR.join(map(re.escape, items)) + r"\.?$"
        if len(items) > 1 and all(items) and (match := re.search(pattern, sentence)):
            return sentence[: match.start()].rstrip(":,"), items
    return sentence, []


def convert_to_table_row(example: LabelledText, random: Random) -> LabelledText | None:
    """Some facts of one head, written as `kbtools.read_sentences` writes a table's row."""
    triples = [triple for sentence in example.triples for triple in sentence]
    if not triples:
        return None
    head = random.choice(triples).head
    is_conceptnet = random.random() < 0.6
    cells = defaultdict[str, list[Triple]](list)
    for triple in dict.fromkeys(triples):
        has_column = triple.relation in COLUMN_NAMES if is_conceptnet else triple.relation[0].islower()
        if triple.head == head and has_column and len(cells[triple.relation]) < 3:
            cells[triple.relation].append(triple)
    relations = random.sample(sorted(cells), min(len(cells), 4))
    if not relations:
        return None
    parts = [capitalize_first(head)]
    for relation in relations:
        column = random.choice(COLUMN_NAMES[relation]) if is_conceptnet else capitalize_first(relation)
        values = detokenize_phrase(", ".join(triple.tail for triple in cells[relation]).split())
        parts.append(f"{random.choice([column, column.lower()])}: {random.choice([values, capitalize_first(values)])}")
    row_triples = [triple for relation in relations for triple in cells[relation]]
    return LabelledText(["; ".join(parts)], [row_triples], domain="generic" if is_conceptnet else "written")
