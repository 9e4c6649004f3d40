"""Converting sentences and multiple-choice questions to path queries."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain, combinations, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kbtools.core.arrow import to_string_array
from kbtools.core.errors import require
from kbtools.graph.adjacency import get_csr_graph
from kbtools.graph.costs import PathFilter
from kbtools.graph.paths import Paths
from kbtools.graph.ranking import RankerOption, resolve_ranker
from kbtools.graph.search import MAX_PATHS, Queries, SearchConfig, run_search
from kbtools.graph.validation import validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.language.inflection import get_word_list
from kbtools.language.morphology import lemma_key
from kbtools.text.grounding import Mention, extract_mentions
from kbtools.text.question_files import Question

MIN_CHOICE_DEGREE = 3
MAX_SENTENCE_CONCEPTS = 200  # Each pair of them is a query.


class GroundedChoice(NamedTuple):
    question: Question
    label: str
    question_node_ids: list[int]
    choice_node_ids: list[int]

    @property
    def text(self) -> str:
        return self.question.choices[self.label]

    @property
    def is_answer(self) -> bool | None:
        return None if self.question.answer in (None, "") else str(self.label) == str(self.question.answer)


def ground_choices(
    kb: KnowledgeBase, questions: Sequence[Question], *, question_concept: bool = True
) -> list[GroundedChoice]:
    """Return each choice of each question, with the ids of the nodes that it and its question mention.

    With `question_concept=False`, `Question.concept` is ignored, and only the stem is grounded.
    """
    validate_kb(kb)
    require(
        isinstance(questions, Collection) and all(isinstance(question, Question) for question in questions),
        "questions must be a list of Question objects. Use read_questions for a file.",
    )
    choice_node_ids = iter(_ground_choice_texts(kb, [text for item in questions for text in item.choices.values()]))
    concept_ids = kb.nodes.find([question.concept for question in questions]).tolist()
    stem_mentions = extract_mentions(kb, [question.stem for question in questions])
    stop_words = get_word_list("question_stop_words")
    choices = list[GroundedChoice]()
    for question, concept_id, all_mentions in zip(questions, concept_ids, stem_mentions, strict=True):
        content_mentions = [mention for mention in all_mentions if lemma_key(mention.text) not in stop_words]
        node_ids = _collect_node_ids(content_mentions or all_mentions)
        if question_concept and concept_id >= 0:
            node_ids = list(dict.fromkeys([concept_id, *node_ids]))
        choices += [GroundedChoice(question, label, node_ids, next(choice_node_ids)) for label in question.choices]
    return choices


def _ground_choice_texts(kb: KnowledgeBase, texts: list[str]) -> list[list[int]]:
    node_ids = [_collect_node_ids(text_mentions) for text_mentions in extract_mentions(kb, texts)]
    # A phrase of low degree, such as "cow carcass", is also grounded word by word.
    degrees = get_csr_graph(kb).degrees
    indices = [index for index, ids in enumerate(node_ids) if degrees[ids].sum() < MIN_CHOICE_DEGREE]
    low_degree_texts = [texts[index] for index in indices]
    word_mentions = extract_mentions(kb, low_degree_texts, max_tokens=1)
    for index, text_mentions, exact_id in zip(indices, word_mentions, kb.nodes.find(low_degree_texts), strict=True):
        node_ids[index] = list(dict.fromkeys(node_ids[index] + _collect_node_ids(text_mentions)))
        if not node_ids[index] and exact_id >= 0:  # A choice is a concept even if it is a stop word, such as "back".
            node_ids[index] = [int(exact_id)]
    return node_ids


def _collect_node_ids(text_mentions: Iterable[Mention]) -> list[int]:
    return list(dict.fromkeys(node_id for mention in text_mentions for node_id in mention.nodes))


def build_choice_queries(choices: Sequence[GroundedChoice]) -> Queries:
    """Return one query for each choice, from any node of the question to any node of the choice."""
    pair_groups = [list(product(choice.question_node_ids, choice.choice_node_ids)) for choice in choices]
    stems = [choice.question.stem for choice in choices]
    columns = {
        "id": to_string_array(str(choice.question.id) for choice in choices),
        "choice": to_string_array(str(choice.label) for choice in choices),
        "choice_text": to_string_array(choice.text for choice in choices),
        "question": to_string_array(stems),
    }
    if any(choice.is_answer is not None for choice in choices):
        columns["is_answer"] = pa.array([choice.is_answer for choice in choices])
    unknown = [
        choice.text if choice.question_node_ids else choice.question.stem
        for choice, pairs in zip(choices, pair_groups, strict=True)
        if not pairs
    ]
    return _build_queries(pair_groups, stems, columns, unknown)


def build_sentence_queries(kb: KnowledgeBase, sentence_by_line: Mapping[int, str]) -> Queries:
    """Return one query for each pair of concepts of each sentence."""
    pair_groups = []
    lines = []
    unknown = []
    for line, line_mentions in zip(
        sentence_by_line, extract_mentions(kb, list(sentence_by_line.values())), strict=True
    ):
        concepts = {mention.nodes[-1]: mention.nodes for mention in line_mentions}.values()
        require(
            len(concepts) <= MAX_SENTENCE_CONCEPTS,
            f"Line {line} has over {MAX_SENTENCE_CONCEPTS} concepts. Put each sentence on its own line.",
        )
        line_groups = [list(product(source_ids, target_ids)) for source_ids, target_ids in combinations(concepts, 2)]
        pair_groups += line_groups
        lines += [line] * len(line_groups)
        if not line_groups:
            unknown.append(sentence_by_line[line])
    contexts = [sentence_by_line[line] for line in lines]
    columns = {"line": pa.array(lines, pa.int64()), "sentence": to_string_array(contexts)}
    return _build_queries(pair_groups, contexts, columns, unknown)


def _build_queries(
    pair_groups: list[list[tuple[int, int]]], contexts: list[str], columns: dict[str, pa.Array], unknown: list[str]
) -> Queries:
    pairs = np.array(list(chain.from_iterable(pair_groups)), np.int32).reshape(-1, 2)
    offsets = np.array([0, *accumulate(map(len, pair_groups))])
    return Queries(pairs, offsets, contexts, columns, list(dict.fromkeys(unknown)))


def question_paths(
    kb: KnowledgeBase,
    questions: Sequence[Question],
    *,
    question_concept: bool = True,
    max_hops: int = 3,
    top_k: int | None = 10,
    diverse: bool = False,
    ranker: RankerOption = None,
    max_paths: int = MAX_PATHS,
    directed: bool = False,
    relations: Collection[str] = (),
    exclude_relations: Collection[str] = (),
    exclude_nodes: Collection[str] = (),
    min_weight: float | None = None,
    max_degree: int | None = None,
) -> Paths:
    """Return the best paths from each question to each of its choices. See `ground_choices` and `find_paths`."""
    path_filter = PathFilter(directed, relations, exclude_relations, exclude_nodes, min_weight, max_degree)
    config = SearchConfig(max_hops, top_k, diverse, resolve_ranker(ranker), max_paths, path_filter)
    queries = build_choice_queries(ground_choices(kb, questions, question_concept=question_concept))
    return Paths.concatenate(run_search(kb, queries, config))


def sentence_paths(
    kb: KnowledgeBase,
    sentences: Sequence[str],
    *,
    max_hops: int = 3,
    top_k: int | None = 10,
    diverse: bool = False,
    ranker: RankerOption = None,
    max_paths: int = MAX_PATHS,
    directed: bool = False,
    relations: Collection[str] = (),
    exclude_relations: Collection[str] = (),
    exclude_nodes: Collection[str] = (),
    min_weight: float | None = None,
    max_degree: int | None = None,
) -> Paths:
    """Return the best paths between each pair of concepts of each sentence. See `find_paths` for the keywords."""
    validate_kb(kb)
    require(not isinstance(sentences, str), "sentences must be a list of sentences, got one string.")
    path_filter = PathFilter(directed, relations, exclude_relations, exclude_nodes, min_weight, max_degree)
    config = SearchConfig(max_hops, top_k, diverse, resolve_ranker(ranker), max_paths, path_filter)
    return Paths.concatenate(run_search(kb, build_sentence_queries(kb, dict(enumerate(sentences, 1))), config))
