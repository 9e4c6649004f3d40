"""Sentences for forks, joins and chains, composed from sentences that state one fact.

The facts are recombined at random, so the text decoder has to follow a path's structure, not its plausibility.
"""

import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from kbtools import Pair, Triple

PLURAL_VERBS = re.compile(r"(are|have|do|cause|require|want|need|like|involve|live|contain|make|begin|end)\b")


class Clause(NamedTuple):
    """A sentence split around its head and tail: subject, verb phrase, object."""

    triple: Triple
    subject: str
    verb_phrase: str
    object: str

    @property
    def is_plural(self) -> bool:
        return bool(PLURAL_VERBS.match(self.verb_phrase)) or self.subject.endswith("s")

    @property
    def has_noun_object(self) -> bool:
        return self.triple.relation in ("IsA", "PartOf", "AtLocation", "HasA", "MadeOf", "CreatedBy", "Causes")

    @property
    def predicate(self) -> str:
        return f"{self.verb_phrase} {self.object}"


def parse_clause(pair: Pair) -> Clause | None:
    if len(pair.triples) != 1:
        return None
    head, _, tail = triple = pair.triples[0]
    subject = rf"(?:an? |the )?{re.escape(head)}(?:e?s)?"
    match = re.fullmatch(
        rf"({subject}) (.+?) ((?:an? |the )?{re.escape(tail)}(?:e?s)?)\.", pair.sentence, re.IGNORECASE
    )
    return match and Clause(triple, match[1][0].lower() + match[1][1:], match[2], match[3])


def compose_path_pairs(pairs: Sequence[Pair], count: int, random: Random) -> Iterator[Pair]:
    clauses = [clause for pair in pairs if (clause := parse_clause(pair))]
    for _ in range(count):
        previous = random.choice(clauses)
        triples = [previous.triple]
        text = f"{previous.subject} {previous.predicate}"
        for _ in range(random.choice([1, 1, 2])):
            shape = random.choice(["chain", "fork", "join", "reverse chain"])
            previous, continuation = _continue_path(previous, shape, clauses, random, may_elide=len(triples) == 1)
            triples.append(previous.triple)
            text += continuation
        yield Pair(f"{text[0].upper()}{text[1:]}.", triples)


def _continue_path(
    previous: Clause, shape: str, clauses: Sequence[Clause], random: Random, *, may_elide: bool
) -> tuple[Clause, str]:
    """A clause that shares a node with `previous`, and the text that appends it."""
    if shape in ("chain", "join") and not previous.has_noun_object:
        shape = "fork"
    shares_head = shape in ("fork", "reverse chain")
    node = previous.triple.head if shares_head else previous.triple.tail
    phrase = previous.subject if shares_head else previous.object
    if shape in ("join", "reverse chain"):
        clause = next(clause for clause in iter(lambda: random.choice(clauses), None) if clause.has_noun_object)
        clause = clause._replace(triple=clause.triple._replace(tail=node), object=phrase)
        return clause, f", and {clause.subject} {clause.predicate}"
    is_plural = phrase.endswith("s") and not phrase.endswith(("ss", "us"))
    clause = next(clause for clause in iter(lambda: random.choice(clauses), None) if clause.is_plural == is_plural)
    clause = clause._replace(triple=clause.triple._replace(head=node), subject=phrase)
    if shape == "chain":
        return clause, f", which {clause.predicate}"
    return clause, f" and {clause.predicate}" if may_elide else f", and {clause.subject} {clause.predicate}"
