import json

import pytest

import kbtools
from kbtools import KBToolsError


@pytest.mark.parametrize(
    "table",
    [
        'ID,Question,A,B,C,Answer\nq1,"Where, then?",hive,garden,,A',
        "My quiz\n\nanswer;Option A;Option B;question;id\nHive;hive;garden;Where, then?;q1",
        "id\tstem\tchoice_a\tchoice_b\tanswerKey\nq1\tWhere, then?\thive\tgarden\ta",
    ],
)
def test_table_layouts_give_the_same_question(write_file, table):
    expected = kbtools.Question("q1", "Where, then?", {"A": "hive", "B": "garden"}, "A")
    assert kbtools.read_questions(write_file("q.csv", table)) == [expected]


def test_a_row_with_header_words_is_not_a_header(write_file):
    table = "N,question,A,B,answer\n1,What holds a plant up?,petal,stem,B\n2,What do bees make?,honey,milk,A"
    first, second = kbtools.read_questions(write_file("q.csv", table))
    assert (first.choices, second.stem) == ({"A": "petal", "B": "stem"}, "What do bees make?")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("Where?,hive,garden", "header"),
        ("question,A,B\nWhere, then?,hive,garden", "line 2: found 4 fields"),
        ("question,A,B,answer\nWhere?,hive,garden,C", "line 2: the answer"),
        ("question,choice 1,choice 2,answer\nHow many?,2,4,2", "could mean 1 or 2"),
        ("question,A,A\nWhere?,hive,garden", "same name"),
    ],
)
def test_an_invalid_table_raises_with_its_cause(write_file, table, message):
    with pytest.raises(kbtools.KBToolsError, match=message):
        kbtools.read_questions(write_file("q.csv", table))


@pytest.mark.parametrize(
    ("header", "labels"), [("A,B,D", "ABD"), ("B,C,E", "BCE"), ("1,2,4", "124"), ("A,B,option X", "ABX")]
)
def test_a_gap_in_the_labels_drops_no_choice(write_file, header, labels):
    (question,) = kbtools.read_questions(write_file("q.csv", f"question,{header}\nWhere?,hive,garden,flower"))
    assert question.choices == dict(zip(labels, ["hive", "garden", "flower"], strict=True))


def write_record(write_file, labels, answer_key):
    choices = {"label": labels, "text": ["1", "0"]}
    return write_file("q.jsonl", json.dumps({"question": "How many?", "choices": choices, "answerKey": answer_key}))


@pytest.mark.parametrize(
    ("labels", "answer_key", "expected"),
    [([1, 2], 1, "1"), ([0, 1], 0, "0"), (["1", "2"], 2.0, "2"), (["A", "B"], "b", "B"), (["A", "B"], "", None)],
)
def test_an_answer_key_resolves_to_a_label(write_file, labels, answer_key, expected):
    assert kbtools.read_questions(write_record(write_file, labels, answer_key))[0].answer == expected


@pytest.mark.parametrize("answer_key", [1, "C"])
def test_an_answer_key_that_is_no_label_raises(write_file, answer_key):
    with pytest.raises(KBToolsError, match=r"line 1: the answer.* is none of"):
        kbtools.read_questions(write_record(write_file, ["A", "B"], answer_key))
