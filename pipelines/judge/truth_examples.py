"""The judge's training examples of true and false triples, and their augmentations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from zlib import crc32

import kbtools
from kbtools import Schema, Triple
from kbtools.language.inflection import get_other_number_forms
from pipelines.judge.examples import Example, read_rows

HELD_OUT_INTERVAL = 30  # One line of everyday_claims.txt in so many is for calibration.
MISMATCH_COUNT = 2
KB_TRIPLE_COUNT = 16_000
NEGATION_COUNT = 14_000
TAIL_SWAP_COUNT = 14_000
INVENTED_SUBJECT_COUNT = 7000
# With another triple's tail these are nearly always false. A location or a property often stays true.
SWAPPABLE_RELATIONS = (
    "CapableOf",
    "Causes",
    "CreatedBy",
    "HasA",
    "HasPrerequisite",
    "IsA",
    "MadeOf",
    "PartOf",
    "UsedFor",
)
NOUN_HEAD_RELATIONS = ("AtLocation", "CapableOf", "Desires", "HasA", "HasProperty", "IsA", "NotCapableOf", "NotHasA")
ONSETS = "b br c ch d dr f fl g gl gr h j k kr l m n p pl qu r s sk sn st t th tr v w x z".split()
VOWELS = "a e i o u a e i o u ae oo y".split()
ENDINGS = "b ck d k l ld m n nd nt p r rn sh sk th x llow ven rix dle mite zine lon tor nium ling".split()
INVENTED_HEAD_TEMPLATES = ("{word}", "{word}", "{word}", "{word} {noun}", "{word}ic {noun}", "{word} {word2}", "{code}")


def iterate_triples(examples: Iterable[Example]) -> Iterator[tuple[Triple, int]]:
    for (triple,), label, _ in examples:
        assert isinstance(triple, Triple)
        yield triple, label


def load_truths(name: str) -> Iterator[Example]:
    for head, relation, true_tails, false_tails in read_rows(name, "|"):
        for label, tails in enumerate((false_tails, true_tails)):
            yield from (Example([Triple(head, relation, tail)], label) for tail in tails.split(", ") if tail)


def load_everyday_claims(*, is_held_out: bool) -> list[Example]:
    """The split is by a hash of the head and the relation, so that it is stable as the file grows."""
    return [
        Example([triple], label, is_held_out)
        for triple, label in iterate_triples(load_truths("everyday_claims.txt"))
        if is_held_out == (crc32(f"{triple.head}|{triple.relation}".encode()) % HELD_OUT_INTERVAL == 0)
    ]


def read_triple_groups(name: str) -> Iterator[list[Triple]]:
    """A line is "RELATION|HEAD>TAIL; HEAD>TAIL"."""
    for relation, pairs in read_rows(name, "|"):
        yield [Triple(head, relation, tail) for head, tail in (pair.split(">") for pair in pairs.split("; "))]


def load_specialist_truths() -> Iterator[Example]:
    return (Example([triple], 1) for group in read_triple_groups("specialist_truths.txt") for triple in group)


def load_typical_truths() -> Iterator[Example]:
    """Facts that hold only often. A line is "RELATION|HEAD|TAIL|NAMES", and each name replaces the "*"."""
    for relation, head, tail, names in read_rows("typical_truths.txt", "|"):
        for name in names.split(", "):
            yield Example([Triple(head.replace("*", name), relation, tail.replace("*", name))], 1)


def sample_matches(random: Random) -> Iterator[Example]:
    """Each tail of a line of matches.txt fits only its own head, so the others give near misses."""
    for group in read_triple_groups("matches.txt"):
        for triple in group:
            yield Example([triple], 1)
            for other in random.sample([other for other in group if other != triple], MISMATCH_COUNT):
                yield Example([triple._replace(tail=other.tail)], 0)


def load_antonyms() -> Iterator[Example]:
    """A line is "RELATION|TAIL|OPPOSITE TAIL|HEADS OF THE TAIL|HEADS OF THE OPPOSITE TAIL"."""
    for relation, tail, opposite_tail, heads, opposite_heads in read_rows("antonyms.txt", "|"):
        for names, true_tail, false_tail in ((heads, tail, opposite_tail), (opposite_heads, opposite_tail, tail)):
            for head in names.split(", "):
                yield Example([Triple(head, relation, true_tail)], 1)
                yield Example([Triple(head, relation, false_tail)], 0)


def load_statements(path: Path) -> Iterator[Example]:
    """ComVE's pairs of a sensible and a nonsensical sentence."""
    for line in path.read_text(encoding="utf-8").splitlines()[1:]:
        true_sentence, false_sentence = line.split("\t")
        yield Example([true_sentence], 1)
        yield Example([false_sentence], 0)


def vary_inflection(examples: Sequence[Example], random: Random) -> Iterator[Example]:
    """Triples in ConceptNet-100K's lemmatized spelling, or with a plural head, which would otherwise be cues."""
    for triple, label in iterate_triples(examples):
        variant = Triple(kbtools.lemma_key(triple.head), triple.relation, kbtools.lemma_key(triple.tail))
        if variant == triple and triple.relation in NOUN_HEAD_RELATIONS and random.random() < 0.25:
            *modifiers, noun = triple.head.split()
            variant = triple._replace(head=" ".join([*modifiers, next(iter(get_other_number_forms(noun)), noun)]))
        if variant != triple:
            yield Example([variant], label)


def sample_negations(examples: Sequence[Example], random: Random) -> Iterator[Example]:
    """The negation of a false triple is true, and that of a true one is false."""
    schema = Schema()
    negations = [
        Example([triple._replace(relation=opposite)], 1 - label)
        for triple, label in iterate_triples(examples)
        if (opposite := schema.opposite(triple.relation)) in kbtools.Judge.RELATIONS
    ]
    yield from random.sample(negations, NEGATION_COUNT)


def sample_tail_swaps(examples: Sequence[Example], random: Random) -> Iterator[Example]:
    """False triples whose head and tail are unrelated. The near misses alone don't teach that these are false."""
    triples = [
        triple for triple, label in iterate_triples(examples) if label and triple.relation in SWAPPABLE_RELATIONS
    ]
    tails = defaultdict(list)
    for triple in triples:
        tails[triple.relation].append(triple.tail)
    for triple in random.choices(triples, k=TAIL_SWAP_COUNT):
        yield Example([triple._replace(tail=random.choice(tails[triple.relation]))], 0)


def sample_invented_subjects(examples: Sequence[Example], random: Random) -> Iterator[Example]:
    """Nothing is known about an invented word, so the judge must not reject a claim about it."""

    def generate_word() -> str:
        syllables = (random.choice(ONSETS) + random.choice(VOWELS) for _ in range(random.choice((1, 2, 2))))
        return "".join(syllables) + random.choice(ENDINGS)

    triples = [triple for triple, label in iterate_triples(examples) if label]
    for triple in random.sample(triples, INVENTED_SUBJECT_COUNT):
        head = random.choice(INVENTED_HEAD_TEMPLATES).format(
            word=generate_word(),
            word2=generate_word(),
            noun=triple.head.split()[-1],
            code=f"{generate_word()[:2]}-{random.randrange(1, 500)}",
        )
        tail = generate_word() if random.random() < 0.1 else triple.tail
        yield Example([Triple(head, triple.relation, tail)], 1)


def sample_corruptions(kb_path: Path, random: Random) -> Iterator[Example]:
    """Triples from the most confident third of the KB, each with a negative that has one part of another triple."""
    triples = list(kbtools.load(kb_path))
    known_triples = set(triples)
    confident_triples = triples[: len(triples) // 3]
    for triple in random.sample(confident_triples, KB_TRIPLE_COUNT):
        role = random.choice(Triple._fields)
        negative = triple._replace(**{role: getattr(random.choice(confident_triples), role)})
        yield Example([triple], 1)
        # A random triple in a negated relation is usually true.
        if negative not in known_triples and not negative.relation.startswith("Not"):
            yield Example([negative], 0)
