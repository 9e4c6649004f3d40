import numpy as np
import pytest

from kbtools import KnowledgeBase
from kbtools.completion.answers import find_plausible, iter_new_rows
from kbtools.completion.config import PlausibilityConfig
from kbtools.completion.predictor import Ranking
from kbtools.completion.query import Query
from kbtools.completion.retrieval import Candidates


@pytest.mark.parametrize(
    ("probabilities", "judge_logits", "expected"),
    [
        pytest.param([0.3, 0.2, 0.01], [4, 4, 4], [True, True, False], id="far below the best"),
        pytest.param([0.4, 0.01], [1, 3], [False, True], id="the best is rejected"),
        pytest.param([0.4, 0.3], [-2, 0], [False, False], id="all are rejected"),
        pytest.param([0.8, 0.1], [-2, -2], [True, False], id="the reranker is confident"),
        pytest.param([0.2, 0.2], [4, np.nan], [True, False], id="beyond the top k of the judge"),
        pytest.param([0.2, 0.1, 0.01], [np.nan] * 3, [True, True, False], id="no judge"),
    ],
)
def test_plausibility_depends_on_the_judge_and_on_the_best_answer(probabilities, judge_logits, expected):
    assert find_plausible(np.array(probabilities), np.array(judge_logits), PlausibilityConfig()).tolist() == expected


def test_only_the_automatic_completer_drops_implausible_answers_by_default(run_cli, released_directory):
    kb = released_directory / "base.tsv"

    def get_tails(*arguments):
        rows = run_cli("complete", kb, "--head", "bee", "--relation", "CapableOf", "--top-k", 8, *arguments).rows
        return [row["tail"] for row in rows]

    all_tails = get_tails("--all-answers")
    tails = get_tails()
    assert "fly" in tails
    assert len(tails) <= 3 < len(all_tails) == 8
    assert tails == [tail for tail in all_tails if tail in tails]
    assert len(get_tails("--completer", released_directory / "completer")) == 8
    assert get_tails("--completer", released_directory / "completer", "--plausible-only") == ["fly"]


def test_answers_are_duplicates_only_if_the_linker_gives_them_one_key():
    names = ["buildings", "building", "build", "US", "us", "SeaOtter", "sea otters", "boats", "harbors"]
    kb = KnowledgeBase.from_triples([("harbor", "HasA", "boat"), *((name, "IsA", "word") for name in names)])
    ids = np.arange(len(names))
    ranking = Ranking(0, Candidates(ids, names, ids, ids), -ids, np.full(len(ids), np.nan))
    ((_, rows),) = iter_new_rows(kb, [Query("harbor", "HasA", is_inverse=False)], [ranking])
    assert [names[row] for row in rows] == ["buildings", "build", "US", "us", "SeaOtter"]
