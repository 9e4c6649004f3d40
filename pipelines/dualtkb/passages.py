"""Training passages: windows of labelled text, each with freshly sampled input relations."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from kbtools import Pair, Triple
from kbtools.dualtkb.pairs import Passage
from kbtools.dualtkb.sources import split_into_windows
from kbtools.language.morphology import get_word_forms
from pipelines.dualtkb.layouts import choose_heading, convert_to_lists, convert_to_table_row
from pipelines.dualtkb.paragraph_labels import LabelledText
from pipelines.dualtkb.relation_sampling import RelationSampler

# For each domain, the built-in relations that its labels cover (None is all), and the share that gets input relations.
DOMAINS: dict[str, tuple[tuple[str, ...] | None, float]] = {
    "everyday": (None, 0.5),
    "health": (None, 0.6),
    "generic": (None, 0.0),
    "verbs": (None, 1.0),
    "medical": (("IsA", "Synonym", "PartOf"), 1.0),
}
PREPOSITIONS = "of|by|in|on|at|to|for|from|with|as|into|through|than"
VERB_PHRASE = re.compile(rf"(?P<verb>[a-z]+)(?P<preposition>(?: (?:{PREPOSITIONS}))?) (?P<object>\S+(?: \S+){{0,2}})")
ANAPHOR = re.compile(r"\b(it|its|they|their|them|these|those|this|that is|he|she|such|both|latter|others?)\b", re.I)


def build_passages(example: LabelledText, sampler: RelationSampler, random: Random) -> Iterator[Passage]:
    heading = ""
    if example.id:
        if random.random() < 0.3:
            example = convert_to_lists(example, random)
        if random.random() < 0.3:
            heading = choose_heading(example, random)
        if heading and len(example.sentences) > 1 and random.random() < 0.4:
            # Without the first sentence, pronouns can refer only to the heading.
            example = example._replace(sentences=example.sentences[1:], triples=example.triples[1:])
    built_in, input_share = DOMAINS.get(example.domain, ((), 1.0))
    for window in split_into_windows(example.sentences, heading):
        indices = window.sentence_indices
        # Where a long sentence was split, each part gets the triples that end in it.
        triples = [
            [triple for triple in example.triples[index] if indices.count(index) == 1 or _ends_in(triple, sentence)]
            for index, sentence in zip(indices, window.sentences, strict=True)
        ]
        wordings: list[str] = []
        reworded: list[list[Triple]] = [[] for _ in triples]
        if random.random() < input_share:
            wordings, reworded = sampler.sample(example._replace(triples=triples))
        if wordings or built_in != ():
            built_in_triples = [[triple for triple in row if triple.relation[0].isupper()] for row in triples]
            yield Passage.model_construct(
                sentences=window.sentences,
                triples=[first + second for first, second in zip(built_in_triples, reworded, strict=True)],
                context=window.context,
                relations=wordings,
                built_in=built_in,
            )


def _ends_in(triple: Triple, text: str) -> bool:
    return triple.tail.split()[-1].lower() in text.lower()


def pack_sentences(pairs: Sequence[Pair], count: int, random: Random) -> Iterator[LabelledText]:
    """Unrelated sentences in a row, as in a file with one fact on each line."""
    standalone = [pair for pair in pairs if not ANAPHOR.search(pair.sentence)]
    for _ in range(count):
        sample = random.sample(standalone, random.randint(2, 12))
        sentences = [pair.sentence for pair in sample]
        if random.random() < 0.15:
            sentences = [sentence.rstrip(".") for sentence in sentences]
        yield LabelledText(sentences, [pair.triples for pair in sample], domain="generic")


def derive_verb_relations(pair: Pair) -> LabelledText:
    """The pair with its verbs as relations too: `CapableOf feed on plants` also gives `feeds on plants`."""
    triples = list(pair.triples)
    for head, relation, tail in pair.triples:
        match = VERB_PHRASE.fullmatch(tail)
        if not match or re.search(rf"\b({PREPOSITIONS})\b", match["object"]):
            continue
        verb = get_word_forms(match["verb"]).s
        if relation == "CapableOf" and verb:
            triples.append(Triple(head, verb + match["preposition"], match["object"]))
        elif relation == "NotCapableOf":
            triples.append(Triple(head, f"does not {match['verb']}{match['preposition']}", match["object"]))
        elif relation in ("ReceivesAction", "HasProperty") and match["preposition"]:
            triples.append(Triple(head, match["verb"] + match["preposition"], match["object"]))
    return LabelledText([pair.sentence], [triples], domain="verbs")


def build_tables(examples: Sequence[LabelledText], count: int, random: Random) -> Iterator[LabelledText]:
    rows_by_domain: dict[str, list[LabelledText]] = {"generic": [], "written": []}
    for _ in range(2 * count):
        if row := convert_to_table_row(random.choice(examples), random):
            rows_by_domain[row.domain].append(row)
    for domain, rows in rows_by_domain.items():
        while rows:
            table = [rows.pop() for _ in range(min(len(rows), random.randint(1, 3)))]
            yield LabelledText([row.sentences[0] for row in table], [row.triples[0] for row in table], domain=domain)
