"""Examples that the shipped model trains on again while it is fine-tuned, against catastrophic forgetting."""

import re
from collections.abc import Iterator, Sequence
from random import Random

import kb_data
from kbtools.dualtkb.pairs import Pair, read_sentence_pairs
from kbtools.dualtkb.training.recipe import Direction
from kbtools.kb.schema import get_conceptnet_relations
from kbtools.language.names import Triple

MIN_PAIRS_PER_EPOCH = 100
TAIL_SUBSTITUTION_RATE = 0.7
HEAD_SUBSTITUTION_RATE = 0.8
ARTICLE_PATTERN = "an? |the "


def build_replay_pairs(
    user_pairs: Sequence[Pair], user_pairs_per_epoch: int, random: Random
) -> Iterator[tuple[list[Pair], int, Direction]]:
    """Datasets, each with how many of its pairs an epoch draws and the direction that it trains."""
    count = max(MIN_PAIRS_PER_EPOCH, user_pairs_per_epoch)
    yield read_sentence_pairs(kb_data.READING_EXAMPLES), count // 2, "path"
    yield list(filter(has_only_conceptnet_relations, read_sentence_pairs(kb_data.WRITING_EXAMPLES))), count // 2, "text"
    plain_pairs = read_sentence_pairs(kb_data.PLAIN_EXAMPLES)
    if donors := [(sentence, triple) for sentence, triples in user_pairs for triple in triples]:
        plain_pairs = [_substitute_entities(pair, *random.choice(donors), random) for pair in plain_pairs]
    yield plain_pairs, count, "path"


def has_only_conceptnet_relations(pair: Pair) -> bool:
    return all(triple.relation in get_conceptnet_relations() for triple in pair.triples)


def _substitute_entities(pair: Pair, donor_sentence: str, donor: Triple, random: Random) -> Pair:
    """The pair with `donor`'s head, article and tail, so that a model cannot learn a new relation from those alone."""
    sentence = pair.sentence.lower()
    ((head, relation, tail),) = pair.triples
    *verb, noun = tail.split()
    is_bare_noun = len(verb) == (1 if relation == "CapableOf" else 0)
    if is_bare_noun and _occurs_once(noun, sentence) and random.random() < TAIL_SUBSTITUTION_RATE:
        sentence = _replace_phrase(noun, donor.tail, sentence)
        tail = " ".join([*verb, donor.tail])
    if _occurs_once(head, sentence) and random.random() < HEAD_SUBSTITUTION_RATE:
        article = re.match(rf"(?i)({ARTICLE_PATTERN}){re.escape(donor.head)}", donor_sentence)
        sentence = _replace_phrase(head, donor.head, sentence)
        if article:
            sentence = re.sub(rf"^(?:{ARTICLE_PATTERN})?(?={re.escape(donor.head)})", article[1], sentence)
        head = donor.head
    return Pair(sentence[:1].upper() + sentence[1:], [Triple(head, relation, tail)])


def _occurs_once(phrase: str, sentence: str) -> bool:
    return len(re.findall(rf"\b{re.escape(phrase)}\b", sentence)) == 1


def _replace_phrase(phrase: str, replacement: str, sentence: str) -> str:
    return re.sub(rf"\b{re.escape(phrase)}\b", lambda _: replacement, sentence)
