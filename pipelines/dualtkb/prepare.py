"""Write the files that the recipes in this directory train on, into runs/data.

python -m pipelines.dualtkb.prepare DATA FILE_OF_SENTENCES_TO_EXCLUDE ...
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

import typer

import kb_data
from kbtools import Pair, Triple, lemma_key, read_labelled, read_sentence_pairs
from kbtools.dualtkb.pairs import Passage
from kbtools.language.morphology import get_word_forms
from pipelines.dualtkb import public_relations, sentence_labels
from pipelines.dualtkb.paragraph_labels import LabelledText, is_dev, read_paragraphs, read_written_examples
from pipelines.dualtkb.passages import build_passages, build_tables, derive_verb_relations, pack_sentences
from pipelines.dualtkb.path_sentences import compose_path_pairs
from pipelines.dualtkb.relation_sampling import HELD_OUT_RELATIONS, RelationSampler

RECIPE_DIRECTORY = Path(__file__).parent
OUTPUT_DIRECTORY = RECIPE_DIRECTORY.parents[1] / "runs" / "data"
BUILT_IN_RELATIONS = frozenset(
    """Antonym AtLocation CapableOf Causes CausesDesire CreatedBy DefinedAs Desires HasA HasFirstSubevent
    HasLastSubevent HasPrerequisite HasProperty HasSubevent IsA MadeOf MotivatedByGoal NotCapableOf NotDesires NotHasA
    NotHasProperty NotIsA NotMadeOf PartOf ReceivesAction SymbolOf Synonym UsedFor""".split()
)
# How many differently sampled copies of each example the training run sees.
COPIES = {
    "everyday": 14,
    "health": 16,
    "medical": 16,
    "written": 12,
    "redocred": 4,
    "fewrel": 1,
    "semeval": 1,
    "verbs": 1,
}
PACKED_PASSAGE_COUNT = 12_000
TABLE_COUNT = 5000
COMPOSED_PATH_COUNT = 12_000


def write_lines(lines: Iterable[str], name: str) -> None:
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    (OUTPUT_DIRECTORY / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_pairs(pairs: Iterable[Pair], name: str) -> None:
    rows = ("\t".join([sentence, *triple]) for sentence, triples in pairs for triple in triples or [Triple("", "", "")])
    write_lines(["sentence\thead\trelation\ttail", *rows], name)


def write_passages(passages: Iterable[Passage], name: str) -> None:
    write_lines((json.dumps(vars(passage), ensure_ascii=False) for passage in passages), name)


def write_kb(data: Path) -> None:
    """ConceptNet-100K's training facts, less the node pairs of its dev and test sets."""
    held_out = {
        frozenset(map(lemma_key, (triple.head, triple.tail)))
        for name in ("dev1", "dev2", "test")
        for triple, _ in read_labelled(data / f"cn100k/{name}.txt")
    }
    rows = (line.split("\t") for line in (data / "cn100k/train.txt").read_text(encoding="utf-8").splitlines())
    triples = (
        f"{head}\t{relation}\t{tail}"
        for relation, head, tail, _ in rows
        if relation in BUILT_IN_RELATIONS and frozenset(map(lemma_key, (head, tail))) not in held_out
    )
    write_lines(["head\trelation\ttail", *triples], "kb.tsv")


def write_sentence_data(data: Path, excluded_files: Sequence[Path], random: Random) -> list[Pair]:
    """Returns the short sentences that are packed into passages."""
    lines = (data / "text/train.txt").read_text(encoding="utf-8").splitlines()
    held_out = [lines[line - 1] for line in sentence_labels.HELD_OUT_LINES]
    others = (line for file in excluded_files for line in file.read_text(encoding="utf-8").splitlines())
    excluded = {tuple(sentence_labels.split_label_words(line.rstrip(". "))) for line in (*held_out, *others)}

    def is_allowed(sentence: str) -> bool:
        return tuple(sentence_labels.split_label_words(sentence.rstrip(". "))) not in excluded

    # A first word is a name if the corpus capitalizes it elsewhere and never writes it in lower case.
    corpus = " ".join(lines) + (data / "documents/train.jsonl").read_text(encoding="utf-8")
    lower_case = set(re.findall(r"\b[a-z]+\b", corpus))
    names = {name.lower() for name in re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", corpus)} - lower_case
    names = {name for name in names if get_word_forms(name).base not in lower_case}

    def prepare(pairs: Iterable[Pair]) -> list[Pair]:
        return [
            sentence_labels.restore_capitals(pair, names)
            for pair in pairs
            if is_allowed(pair.sentence) and all(triple.relation in BUILT_IN_RELATIONS for triple in pair.triples)
        ]

    labels = sentence_labels.read_labelled_sentences(lines)
    labelled = prepare(labels.values())
    writing = [pair for pair in read_sentence_pairs(kb_data.WRITING_EXAMPLES) if is_allowed(pair.sentence)]
    composed = list(compose_path_pairs(writing, COMPOSED_PATH_COUNT, random))
    templated = filter(sentence_labels.is_valid_template_pair, read_sentence_pairs(data / "pairs/train.tsv"))
    datasets = {
        "valid": [pair for line, pair in labels.items() if line in sentence_labels.HELD_OUT_LINES],
        "labelled": labelled,
        "minimal_pairs": sentence_labels.build_minimal_pairs(labelled, random),
        "reading": prepare(read_sentence_pairs(kb_data.READING_EXAMPLES)),
        "verbs": prepare(read_sentence_pairs(RECIPE_DIRECTORY / "verbs.tsv")),
        "templated": prepare(map(sentence_labels.normalize_to_surface_forms, templated))[::10],
        "writing": writing + composed,
        "writing_read_back": prepare(map(sentence_labels.normalize_to_surface_forms, writing + composed[:3000])),
    }
    for name, pairs in datasets.items():
        write_pairs(pairs, f"{name}.tsv")
    write_lines(held_out, "held_out.txt")
    write_lines(filter(is_allowed, lines), "text.txt")
    return [*labelled, *datasets["reading"], *datasets["verbs"]]


def read_passage_examples(data: Path) -> list[LabelledText]:
    written = read_written_examples(RECIPE_DIRECTORY / "relation_examples.txt")
    fewrel = public_relations.read_fewrel(data / "relations")
    examples = [
        *(paragraph for paragraph in read_paragraphs(data) if not is_dev(paragraph)),
        *(example._replace(domain="written") for example in written),
        *(example for example in fewrel if example.triples[0][0].relation not in HELD_OUT_RELATIONS),
        *public_relations.read_redocred(data / "relations"),
        *public_relations.read_semeval(data / "relations")[::2],
    ]
    return [example._replace(triples=list(map(_drop_unknown_relations, example.triples))) for example in examples]


def _drop_unknown_relations(triples: Iterable[Triple]) -> list[Triple]:
    return [triple for triple in triples if triple.relation in BUILT_IN_RELATIONS or triple.relation[:1].islower()]


def main(data: Path, excluded_files: list[Path]) -> None:
    random = Random(0)
    write_kb(data)
    short_sentences = write_sentence_data(data, excluded_files, random)
    examples = [*read_passage_examples(data), *map(derive_verb_relations, short_sentences[::2])]
    sampler = RelationSampler(examples, random)

    def iter_examples() -> Iterator[LabelledText]:
        for example in examples:
            yield from [example] * COPIES[example.domain]
        yield from pack_sentences(short_sentences, PACKED_PASSAGE_COUNT, random)
        yield from build_tables(
            [item for item in examples if item.domain in ("everyday", "medical")], TABLE_COUNT, random
        )

    passages = (passage for example in iter_examples() for passage in build_passages(example, sampler, random))
    write_passages(passages, "passages.jsonl")


if __name__ == "__main__":
    typer.run(main)
