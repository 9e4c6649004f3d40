"""The labelled short sentences, and the minimal pairs that are derived from them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

from kbtools import Pair, Triple
from kbtools.language.inflection import lemmatize_verb

LABELS = Path(__file__).with_name("labels.tsv")
HELD_OUT_LINES = range(27, 27 * 2001, 27)  # 2,000 lines of text/train.txt that nothing trains on.
DOUBTS = [
    "It is a myth that",
    "I wonder whether",
    "People once thought that",
    "Imagine that",
    "Nobody knows if",
    "My uncle claims that",
    "Is it true that",
]
NEGATIONS = {
    ("can", "CapableOf"): ["cannot", "can't", "can never"],
    ("have", "HasA"): ["have no", "do not have", "lack"],
    ("has", "HasA"): ["has no", "doesn't have", "lacks"],
    **{
        (verb, relation): [f"{verb} not", f"{verb}n't", f"{verb} never"]
        for verb in ("is", "are")
        for relation in ("IsA", "HasProperty", "MadeOf")
    },
}


def split_label_words(text: str) -> list[str]:
    """The tokenization that the labels' positions refer to."""
    return re.findall(r"\w+(?:[-'’./]\w+)*|\S", text.lower())


def resolve_span_labels(sentence: str, head: str, relation: str, tail: str) -> Triple:
    """Labels point at words by position, so that the repository holds none of the text."""

    def resolve_phrase(pointers: str) -> str:
        words = []
        for pointer in pointers.split():
            first, _, last = pointer.partition("-")
            words += split_label_words(sentence)[int(first) : int(last or first) + 1] if first.isdigit() else [pointer]
        return re.sub(r" (?=[,'%)])|(?<=\() ", "", " ".join(words))

    return Triple(resolve_phrase(head), relation, resolve_phrase(tail))


def read_labelled_sentences(lines: list[str]) -> dict[int, Pair]:
    """By line number."""
    pairs: dict[int, Pair] = {}
    for row in LABELS.read_text(encoding="utf-8").splitlines()[1:]:
        line, head, relation, tail = row.split("\t")
        sentence, triples = pairs.setdefault(int(line), Pair(lines[int(line) - 1], []))
        if relation:
            triples.append(resolve_span_labels(sentence, head, relation, tail))
    return pairs


def restore_capitals(pair: Pair, names: set[str]) -> Pair:
    """Sentence labels are in lower case. A first word keeps its capital only if `names` has it."""
    first, *others = re.findall(r"\w+", pair.sentence) or [""]
    capitalized = {word.lower(): word for word in others if not word.islower()}
    opens_name = bool(others) and others[0].istitle() and len(others[0]) > 1
    if first.lower() in names or opens_name or not first.istitle():
        capitalized[first.lower()] = first

    def restore(phrase: str) -> str:
        return re.sub(r"\w+", lambda match: capitalized.get(match[0], match[0]), phrase)

    return Pair(
        pair.sentence, [Triple(restore(head), relation, restore(tail)) for head, relation, tail in pair.triples]
    )


def normalize_to_surface_forms(pair: Pair) -> Pair:
    """The triples as the labelling guide would give them: no articles, and words as the sentence has them."""
    sentence_words = split_label_words(pair.sentence)

    def find_surface_form(word: str) -> str:
        if word in sentence_words or len(word) < 3:
            return word
        if word.endswith("ing") and lemmatize_verb(word) in sentence_words:
            return lemmatize_verb(word)
        forms = (form for form in sentence_words if form.endswith(("ing", "ed", "en")) and form.startswith(word[:-1]))
        return next(forms, word)

    def normalize(phrase: str) -> str:
        return " ".join(find_surface_form(word) for word in phrase.split() if word not in ("a", "an", "the")) or phrase

    triples = [Triple(normalize(head), relation, normalize(tail)) for head, relation, tail in pair.triples]
    return Pair(pair.sentence, triples)


def is_valid_template_pair(pair: Pair) -> bool:
    """Two of the public templates were filled with anything at all: "X can ..." and "X is ..."."""
    relations = {triple.relation for triple in pair.triples}
    names_a_class = re.search(r"\b(is an?|kinds?|type)\b", pair.sentence.lower())
    return "CapableOf" not in relations and ("IsA" not in relations or bool(names_a_class))


def build_minimal_pairs(pairs: Iterable[Pair], random: Random) -> Iterator[Pair]:
    """Labelled sentences with one small change that negates their fact, or leaves them stating none."""
    for sentence, triples in pairs:
        if len(triples) != 1 or not sentence.lower().startswith(triples[0].head.lower() + " "):
            continue
        head, relation, tail = triples[0]
        subject = sentence[: len(head)]
        predicate = sentence[len(head) + 1 :]
        verb, _, complement = predicate.partition(" ")
        is_plural = head.endswith("s") or verb in ("are", "have")
        pronoun = random.choice(["They", "These", "Those", "Some", "Both"] if is_plural else ["It", "This", "She"])
        options = [
            Pair(sentence.rstrip(". ") + "?", []),
            Pair(f"{pronoun} {predicate}", []),
            Pair(f"{random.choice(DOUBTS)} {head} {predicate}", []),
        ]
        if (verb, relation) in NEGATIONS:
            negated = f"{subject} {random.choice(NEGATIONS[verb, relation])} {complement}"
            options += [Pair(negated, [Triple(head, "Not" + relation, tail)])] * 2
        elif relation == "CapableOf" and is_plural and tail.startswith(verb + " "):
            negation = random.choice(["do not", "don't", "never", "cannot", "no longer", "are unable to"])
            options += [Pair(f"{subject} {negation} {predicate}", [Triple(head, "NotCapableOf", tail)])] * 2
            options += [Pair(random.choice([f"Few {head}", f"{subject} rarely"]) + f" {predicate}", [])]
        yield random.choice(options)
