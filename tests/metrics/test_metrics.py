import math

import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from kbtools import Triple
from kbtools.metrics.graphs import compute_graph_edit_distance
from kbtools.metrics.ranks import compute_ranking_metrics, compute_realistic_rank
from kbtools.metrics.text import compute_bert_score, compute_bleu, compute_rouge_l
from kbtools.metrics.triples import compute_strict_triple_f1, compute_triple_f1

BEE = Triple("bee", "IsA", "insect")
WASP = Triple("wasp", "IsA", "insect")
TRIPLE_LISTS = st.lists(st.sampled_from([BEE, WASP, BEE._replace(tail="not insect"), BEE._replace(head="Bee")]))


def test_text_metrics_match_worked_examples():
    assert compute_bleu(["a b c d"], [["A b c e"]], 2) == pytest.approx(100 * math.sqrt(3 / 4 * 2 / 3))
    assert compute_rouge_l(["a b c d"], ["a c"]) == pytest.approx(100 * 2 / 3)
    assert compute_bert_score([torch.eye(2)], [torch.eye(2)[:1]]) == pytest.approx(100 * 2 / 3)


def test_bleu_matches_ngrams_in_any_reference_of_the_same_hypothesis():
    hypotheses = ["a b c d e", "v w x y z"]
    assert compute_bleu(hypotheses, [["a b c d q", "q b c d e"], ["v w x y z"]], 4) == pytest.approx(100)
    assert compute_bleu(hypotheses, [["v w x y z", "q q q q q"], ["a b c d e"]], 4) == 0


def test_a_missing_reference_does_not_cancel_the_brevity_penalty():
    references = [["a b c d", "a b c d"], ["s t u v w x y z s t u v"]]
    assert compute_bleu(["a b c d", "s t u v"], references, 4) == pytest.approx(100 * math.exp(1 - 16 / 8))


def test_triple_f1_allows_inflection_and_one_more_word_but_no_other_relation():
    predictions = [[Triple("bees", "IsA", "small insects"), BEE._replace(relation="NotIsA")], []]
    assert compute_triple_f1(predictions, [[BEE], [WASP]]) == {"precision": 50, "recall": 50, "f1": 50}
    assert compute_triple_f1(predictions, [[BEE], [WASP]], threshold=1)["f1"] == 0


def test_strict_f1_matches_each_reference_once():
    predictions = [[BEE, BEE._replace(head="Bee"), BEE._replace(tail="INSECT")]]
    expected = {"precision": 100 / 3, "recall": 100, "f1": 50}
    assert compute_strict_triple_f1(predictions, [[BEE]]) == pytest.approx(expected)


@pytest.mark.parametrize("tail", ["not insect", "small insect", "insects"])
def test_strict_f1_requires_the_same_words(tail):
    assert compute_strict_triple_f1([[BEE._replace(tail=tail)]], [[BEE]])["f1"] == 0


@given(TRIPLE_LISTS, TRIPLE_LISTS)
def test_strict_f1_is_symmetric_and_at_most_the_lenient_f1(predictions, references):
    f1 = compute_strict_triple_f1([predictions], [references])["f1"]
    assert f1 == pytest.approx(compute_strict_triple_f1([references], [predictions])["f1"])
    assert f1 <= compute_triple_f1([predictions], [references])["f1"] + 1e-9


def test_ranking_metrics_match_a_worked_example():
    expected = {"mrr": 37.5, "hits_at_1": 25, "hits_at_3": 25, "hits_at_10": 75}
    assert compute_ranking_metrics([1, 4, math.inf, 4]) == expected


@given(st.lists(st.sampled_from([-math.inf, 0, 1, 2]), min_size=1), st.integers(0, 5))
def test_the_realistic_rank_is_the_average_rank_of_ties(scores, unscored_count):
    expected = scipy.stats.rankdata(-np.array(scores + [-math.inf] * unscored_count))[0]
    assert compute_realistic_rank(scores[0], np.array(scores[1:]), len(scores) - 1 + unscored_count) == expected


@pytest.mark.parametrize(
    ("other", "distance"), [([BEE], 0), ([], 3), ([BEE, WASP], 2), ([BEE._replace(relation="HasA")], 1)]
)
def test_graph_edit_distance_is_symmetric_and_counts_edits(other, distance):
    assert compute_graph_edit_distance([BEE], other) == compute_graph_edit_distance(other, [BEE]) == distance
