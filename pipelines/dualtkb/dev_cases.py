"""Development text, which is never trained on, and a model's extractions from it with their labels."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from random import Random
from typing import NamedTuple

import kbtools
from kbtools import DualTKB, KnowledgeBase, Triple, agree
from kbtools.augment.extraction.target_relations import sample_examples
from kbtools.dualtkb.extraction import Extraction, Section, extract_triples
from kbtools.dualtkb.relations import build_relation_request
from pipelines.dualtkb.paragraph_labels import LabelledText, is_dev, read_paragraphs, read_written_examples
from pipelines.dualtkb.public_relations import read_fewrel
from pipelines.dualtkb.relation_sampling import HELD_OUT_RELATIONS

DIRECTORY = Path(__file__).parent
MEDICAL_RELATIONS = "IsA,has symptom,caused by,risk factor for,treats,prevents,diagnosed by,affects".split(",")
FEWREL_INTERVAL = 20
OPEN_PARAGRAPH_INTERVAL = 2
NEGATIVE_RELATION_COUNT = 4


class Query(NamedTuple):
    text: LabelledText
    relations: Sequence[str]
    examples: Mapping[str, Sequence[Triple]] | None = None


class DevCase(NamedTuple):
    references: list[Triple]
    extractions: list[Extraction]
    is_correct: list[bool]  # For each extraction.


def build_queries(data_directory: Path, built_in: Sequence[str]) -> dict[str, list[Query]]:
    all_paragraphs = read_paragraphs(data_directory)
    paragraphs = list(filter(is_dev, all_paragraphs))
    medical_examples = _sample_examples(
        text for text in all_paragraphs if text.domain == "medical" and not is_dev(text)
    )
    everyday = [paragraph for paragraph in paragraphs if paragraph.domain == "everyday"]
    pairs = kbtools.read_sentence_pairs(DIRECTORY.parents[1] / "runs/data/valid.tsv")
    fewrel = [
        text for text in read_fewrel(data_directory / "relations") if text.triples[0][0].relation in HELD_OUT_RELATIONS
    ]
    fewrel_examples = _sample_examples(fewrel[1::FEWREL_INTERVAL])
    return {
        "everyday": [Query(text, built_in) for text in everyday],
        "medical": [
            Query(text, MEDICAL_RELATIONS, medical_examples) for text in paragraphs if text.domain != "everyday"
        ],
        "sentences": [Query(LabelledText([sentence], [triples]), built_in) for sentence, triples in pairs],
        "open relations": _add_negative_relations(everyday[::OPEN_PARAGRAPH_INTERVAL]),
        "verbs": _add_negative_relations(read_written_examples(DIRECTORY / "dev_relations.txt")),
        "domains": [query for file in sorted(DIRECTORY.glob("dev_domains/*.txt")) for query in _read_domain(file)],
        "held-out relations": [
            Query(text, sorted(HELD_OUT_RELATIONS), fewrel_examples) for text in fewrel[::FEWREL_INTERVAL]
        ],
    }


def _sample_examples(texts: Iterable[LabelledText]) -> dict[str, list[Triple]]:
    return sample_examples(
        KnowledgeBase.from_triples(triple for text in texts for row in text.triples for triple in row)
    )


def _read_domain(file: Path) -> list[Query]:
    """Sentences, and the small KB beside them whose relations they are labelled in."""
    examples = sample_examples(kbtools.load(file.with_suffix(".tsv")))
    texts = read_written_examples(file)
    return [
        Query(text._replace(id=f"{file.stem}{index}"), sorted(examples), examples) for index, text in enumerate(texts)
    ]


def _add_negative_relations(texts: Sequence[LabelledText]) -> list[Query]:
    """Each text with its own input relations, and a few of the other texts'."""
    random = Random(0)
    stated = [
        {triple.relation for row in text.triples for triple in row if triple.relation.islower()} for text in texts
    ]
    all_relations = sorted(set().union(*stated))
    return [
        Query(text, sorted({*relations, *random.sample(all_relations, NEGATIVE_RELATION_COUNT)}))
        for text, relations in zip(texts, stated, strict=True)
    ]


def extract_cases(model: DualTKB, queries: Sequence[Query]) -> list[DevCase]:
    """An extraction is correct if it agrees with a reference, or if extraction_labels.tsv says so."""
    rows = (line.split("\t") for line in (DIRECTORY / "extraction_labels.tsv").read_text("utf-8").splitlines())
    correct_digests = {paragraph_id: digests.split() for paragraph_id, digests, _ in rows}
    cases = []
    for (relations, examples), group in groupby(queries, key=lambda query: (query.relations, query.examples)):
        texts = [query.text for query in group]
        request = build_relation_request(model.network, relations, examples=examples)
        results = iter(extract_triples(model, [Section(text.sentences) for text in texts], request))
        for text in texts:
            references = list({triple: None for row in text.triples for triple in row if triple.relation in relations})
            extractions = [extraction for _ in text.sentences for extraction in next(results)]
            is_correct = [
                any(agree(triple, reference) for reference in references)
                or _compute_digest(triple) in correct_digests.get(text.id, ())
                for triple, _ in extractions
            ]
            cases.append(DevCase(references, extractions, is_correct))
    return cases


def _compute_digest(triple: Triple) -> str:
    """Stands for the triple in the labels, so that the repository holds none of the text."""
    return hashlib.sha256("\t".join(triple).encode()).hexdigest()[:6]
