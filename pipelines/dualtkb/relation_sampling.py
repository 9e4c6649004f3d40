"""Choosing a passage's input relations: some that it states and some that it does not, in varied wordings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from kbtools import Embedder, Triple
from kbtools.dualtkb.relations import MAX_INPUT_RELATIONS
from kbtools.language.morphology import get_word_forms
from pipelines.dualtkb.paragraph_labels import LabelledText

WORDINGS = Path(__file__).with_name("wordings.tsv")
# Never trained on in any wording, so that they measure relations that the model has not seen.
HELD_OUT_RELATIONS = frozenset(
    [
        "after a work by",
        "architect",
        "competition class",
        "crosses",
        "heritage designation",
        "licensed to broadcast to",
        "location of formation",
        "occupant",
        "operator",
        "place served by transport hub",
        "successful candidate",
        "work location",
    ]
)
SYNONYM_COSINE = 0.8  # A name this close to a stated relation's may mean the same, so it is no negative.
SIMILAR_NAME_COUNT = 15
PARTIALLY_LABELLED = ("fewrel", "semeval")
# Labels give only one relation of each group, so the others are no negatives.
OVERLAPPING_RELATIONS = [
    {"PartOf", "HasA", "MadeOf"},
    {"IsA", "instance of", "parent taxon"},
    {"AtLocation", "located in", "habitat", "located in the administrative territorial entity"},
    {"CreatedBy", "produces", "manufacturer"},
]
# So many sentences state these that, where labels are partial, they would often be false negatives.
UBIQUITOUS_RELATIONS = {
    *("IsA", "PartOf", "instance of", "occupation", "genre", "publication date", "date of birth", "sport"),
    *("country", "country of citizenship", "country of origin", "located in"),
    "located in the administrative territorial entity",
}
PREPOSITION_AT_END = re.compile(r" (of|by|in|on|at|to|for|from|with|as|into|after|against|through)$")


class Wording(NamedTuple):
    text: str
    is_inverse: bool = False


class RelationSampler:
    def __init__(self, examples: Sequence[LabelledText], random: Random) -> None:
        self.random = random
        self.wordings: dict[str, list[Wording]] = {}
        self.canonical: dict[str, tuple[str, bool]] = {}  # Each wording's relation, and whether it is the inverse.
        for row in WORDINGS.read_text(encoding="utf-8").splitlines()[1:]:
            forward, inverse = (cell.split("; ") if cell else [] for cell in row.split("\t"))
            wordings = [*map(Wording, forward), *(Wording(text, True) for text in inverse)]
            self.wordings[forward[0]] = [wording for wording in wordings if wording.text.islower()]
            self.canonical |= {text: (forward[0], is_inverse) for text, is_inverse in wordings}

        self.by_domain: dict[str, list[str]] = defaultdict(list)
        self.cooccurring: dict[str, list[str]] = defaultdict(list)
        for example in examples:
            relations = sorted(
                {triple.relation for triples in example.triples for triple in self.canonicalize(triples)}
            )
            self.by_domain[example.domain] += relations
            if example.domain not in PARTIALLY_LABELLED:
                for relation in relations:
                    self.cooccurring[relation] += relations
        self.names = sorted(set().union(*self.by_domain.values()))
        vectors = Embedder().embed([self._get_name(name) for name in self.names])
        self.similar: dict[str, list[str]] = {}
        self.synonyms: dict[str, set[str]] = {}
        for name, cosines in zip(self.names, vectors @ vectors.T, strict=True):
            self.similar[name] = [self.names[index] for index in np.argsort(-cosines)[:SIMILAR_NAME_COUNT]]
            self.synonyms[name] = {self.names[index] for index in np.flatnonzero(cosines >= SYNONYM_COSINE)}

    def canonicalize(self, triples: Iterable[Triple]) -> list[Triple]:
        """The triples that an input relation can express, under one name and direction for each relation."""
        canonical = []
        for head, wording, tail in triples:
            relation, is_inverse = self.canonical.get(wording, (wording, False))
            if relation not in HELD_OUT_RELATIONS and (wording in self.canonical or wording[0].islower()):
                canonical.append(Triple(tail, relation, head) if is_inverse else Triple(head, relation, tail))
        return canonical

    def sample(self, example: LabelledText) -> tuple[list[str], list[list[Triple]]]:
        """The wordings of the input relations, and each sentence's triples in those wordings."""
        random = self.random
        triples = list(map(self.canonicalize, example.triples))
        stated = sorted({triple.relation for sentence in triples for triple in sentence})
        count = random.choice([random.randint(1, MAX_INPUT_RELATIONS), random.randint(7, MAX_INPUT_RELATIONS)])
        relations = [name for name in random.sample(stated, len(stated)) if random.random() < 0.9][: max(1, count - 1)]
        excluded = set(stated).union(*(self.synonyms.get(name, ()) for name in stated))
        excluded.update(*(group for group in OVERLAPPING_RELATIONS if not group.isdisjoint(stated)))
        if example.domain in PARTIALLY_LABELLED:
            excluded |= UBIQUITOUS_RELATIONS
        # "does not treat" is a good negative for "treats", however close their embeddings are.
        excluded -= {name for name in excluded - set(stated) if name.startswith(("does not ", "not "))}
        for _ in range(4 * count):
            negative = self._sample_negative(stated, example.domain)
            if len(relations) < count and negative not in excluded and negative not in relations:
                relations.append(negative)
        random.shuffle(relations)
        wordings = {relation: self._sample_wording(relation) for relation in relations}
        reworded = [
            [
                Triple(tail, wording.text, head) if wording.is_inverse else Triple(head, wording.text, tail)
                for head, relation, tail in sentence
                if (wording := wordings.get(relation))
            ]
            for sentence in triples
        ]
        return list(dict.fromkeys(wording.text for wording in wordings.values())), reworded

    def _sample_negative(self, stated: Sequence[str], domain: str) -> str:
        """Where labels are complete, a relation that often accompanies a stated one is the hardest negative."""
        draw = self.random.random()
        anchor = self.random.choice(stated) if stated else ""
        cooccurrence_share = 0.05 if domain in PARTIALLY_LABELLED else 0.4
        if draw < cooccurrence_share and self.cooccurring.get(anchor):
            return self.random.choice(self.cooccurring[anchor])
        if 0.4 <= draw < 0.55 and anchor in self.similar:
            return self.random.choice(self.similar[anchor])
        return self.random.choice(self.by_domain[domain] if draw < 0.85 and self.by_domain[domain] else self.names)

    def _get_name(self, relation: str) -> str:
        return self.wordings[relation][0].text if relation in self.wordings else relation

    def _sample_wording(self, relation: str) -> Wording:
        if relation in self.wordings:
            is_conceptnet = not relation.islower()
            if is_conceptnet or self.random.random() < 0.5:
                return self.random.choice(self.wordings[relation])
        elif self.random.random() < 0.25:
            return self.random.choice(_derive_wordings(relation))
        return Wording(relation)


def _derive_wordings(name: str) -> list[Wording]:
    """Regular variants of a name, such as "has director" and, inverted, "director of"."""
    first_word = name.split()[0]
    forms = get_word_forms(first_word)
    if first_word.endswith("s") and forms.base and (forms.participle or first_word == "has"):
        return [Wording(f"{forms.participle} by", True)] if name == first_word else [Wording(name)]
    if PREPOSITION_AT_END.search(name):
        return [Wording(name if first_word == "is" else f"is {name}")]
    if len(name.split()) > 2:
        return [Wording(name)]
    return [Wording(f"has {name}"), Wording(f"{name} of", True), Wording(f"is the {name} of", True)]
