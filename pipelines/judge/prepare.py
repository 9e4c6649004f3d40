"""Build the judge's examples file.

python -m pipelines.judge.prepare DATA EXAMPLES_FILE FILE_OF_TRIPLES_TO_EXCLUDE ...
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from random import Random

import typer

import kbtools
from kbtools import Schema, Triple
from kbtools.judge.model import verbalize_item
from pipelines.judge import examples, truth_examples
from pipelines.judge.cases import get_triples, read_cases
from pipelines.judge.categories import sample_category_claims
from pipelines.judge.examples import PAIR_LABELS, Example
from pipelines.judge.records import Record, Task, write_records

# How often an epoch has each example of a source, where that is not once.
REPEAT_COUNTS = {"specialist truths": 3, "specialist extractions": 2, "typical truths": 2}

get_lemma_key = cache(kbtools.lemma_key)


def get_node_pair(triple: Triple) -> frozenset[str]:
    return frozenset(map(get_lemma_key, triple.entities))


def load_development_triples() -> Iterator[Triple]:
    for name in ("cases.tsv", "heads.tsv", "siblings.tsv", "statements.tsv", "support.tsv"):
        yield from get_triples(read_cases(name))
    heads = read_cases("heads.tsv")
    yield from get_triples(heads.assign(head=heads.other))
    yield from get_triples(read_cases("siblings.tsv"), "known_")
    held_out_claims = truth_examples.load_everyday_claims(is_held_out=True)
    yield from (triple for triple, _ in truth_examples.iterate_triples(held_out_claims))


def build_truth_sources(data_directory: Path, random: Random) -> dict[str, Iterable[Example]]:
    claims = [*truth_examples.load_truths("truths.txt"), *truth_examples.load_everyday_claims(is_held_out=False)]
    claims += [*truth_examples.load_antonyms(), *truth_examples.sample_matches(random)]
    category_claims = list(sample_category_claims(random))
    specialist_truths = list(truth_examples.load_specialist_truths())
    everyday_claims = claims + category_claims
    return {
        "typical truths": truth_examples.load_typical_truths(),
        "claims": claims,
        "categories": category_claims,
        "specialist truths": specialist_truths,
        "inflections": truth_examples.vary_inflection(claims + category_claims[::4], random),
        "negations": truth_examples.sample_negations(everyday_claims, random),
        "invented subjects": truth_examples.sample_invented_subjects(claims + 3 * specialist_truths, random),
        "tail swaps": truth_examples.sample_tail_swaps(claims, random),
        "conceptnet": truth_examples.sample_corruptions(data_directory / "cn100k/train.txt", random),
        "comve": truth_examples.load_statements(data_directory / "statements/comve.tsv"),
    }


def build_sources(data_directory: Path, random: Random) -> dict[str, Iterable[Example]]:
    text_path = data_directory / "text/train.txt"
    extractions = [
        example
        for name in ("short_readings.tsv", "long_readings.tsv")
        for example in examples.load_extractions(name, text_path)
    ]
    # The held-out ones are all positive, so they have no validation AUC.
    specialist_extractions = [example for example in examples.load_specialist_extractions() if not example.is_held_out]
    good_extractions = (example for example in extractions + specialist_extractions if example.label)
    return build_truth_sources(data_directory, random) | {
        "extracted truths": [Example(item[1:], 1) for item, _, is_held_out in good_extractions if not is_held_out],
        "variants": examples.load_variant_pairs(random),
        "neighbors": examples.load_neighbor_pairs(data_directory / "cn100k/train.txt", random),
        "alternatives": examples.sample_alternative_pairs(random),
        "extractions": extractions,
        "specialist extractions": specialist_extractions,
        "synthetic extractions": examples.sample_synthetic_extractions(random),
    }


def build_validation_sources() -> dict[str, list[Example]]:
    statements = read_cases("statements.tsv")
    truths = [
        Example([triple], int(label), True)
        for triple, label in zip(get_triples(statements), statements.is_true, strict=True)
    ]
    cases = read_cases("cases.tsv").query("verdict in ('novel', 'implausible')")
    siblings = read_cases("siblings.tsv").query("verdict != 'contradiction'")
    pairs = zip(get_triples(siblings), get_triples(siblings, "known_"), siblings.verdict, strict=True)
    groups = list(zip(truths, statements.group, strict=True))
    return {
        "everyday statements": [example for example, group in groups if group == "everyday"],
        "specialist statements": [example for example, group in groups if group == "specialist" or not example.label],
        "held-out claims": truth_examples.load_everyday_claims(is_held_out=True),
        "cases": [
            Example([triple], int(verdict == "novel"), True)
            for triple, verdict in zip(get_triples(cases), cases.verdict, strict=True)
        ],
        "siblings": [
            Example([*sorted(pair)], PAIR_LABELS.index("same" if verdict == "duplicate" else "different"), True)
            for *pair, verdict in pairs
        ],
    }


def get_task(example: Example) -> Task:
    if len(example.item) == 1:
        return "truth"
    return "extraction" if isinstance(example.item[0], str) else "pair"


def main(data_directory: Path, examples_file: Path, excluded_files: list[Path]) -> None:
    files = [*excluded_files, *(data_directory / f"cn100k/{name}.txt" for name in ("dev1", "dev2", "test"))]
    excluded_triples = [*load_development_triples(), *(triple for file in files for triple in kbtools.load(file))]
    excluded_pairs = set(map(get_node_pair, excluded_triples))
    schema = Schema()
    # The first source that has a text decides its label, so a written claim overrides a sampled one.
    records: dict[tuple[str, tuple[str, ...]], Record] = {}
    for source, source_examples in (build_sources(data_directory, Random(0)) | build_validation_sources()).items():
        for example in source_examples:
            pairs = (get_node_pair(part) for part in example.item if isinstance(part, Triple))
            if example.is_held_out or excluded_pairs.isdisjoint(pairs):
                segments = verbalize_item(example.item, schema)
                repeat_count = 0 if example.is_held_out else REPEAT_COUNTS.get(source, 1)
                record = Record(source, get_task(example), repeat_count, example.label, segments)
                records.setdefault((source if example.is_held_out else "", tuple(segments)), record)
    write_records(records.values(), examples_file)
    counts = Counter((record.source, record.repeat_count) for record in records.values())
    for (source, repeat_count), count in counts.items():
        print(f"{source}: {count} {'training' if repeat_count else 'validation'} examples")


if __name__ == "__main__":
    typer.run(main)
