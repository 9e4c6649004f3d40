import json
from itertools import product

import kb_data
import kbtools


def test_each_choice_gets_the_best_paths_from_any_concept_of_its_question(sample_kb):
    questions = kbtools.read_questions(kb_data.SAMPLE_QUESTIONS)
    frame = kbtools.question_paths(sample_kb, questions, top_k=5).to_pandas()
    for choice in kbtools.ground_choices(sample_kb, questions):
        id_pairs = product(choice.question_node_ids, choice.choice_node_ids)
        pairs = [(sample_kb.nodes[source], sample_kb.nodes[target]) for source, target in id_pairs]
        all_scores = sorted(kbtools.find_paths_batch(sample_kb, pairs, top_k=None).scores, reverse=True)
        rows = frame[(frame.id == choice.question.id) & (frame.choice == choice.label)]
        assert rows.score.tolist() == all_scores[:5]
    assert frame.id.nunique() == len(questions)


def test_an_article_does_not_prevent_an_exact_match():
    triples = [("watch film", "IsA", "fun"), ("watch film", "IsA", "rest"), ("watching film", "Causes", "laughter")]
    question = kbtools.Question("1", "She was watching the film for what?", {"A": "laughter"})
    (path,) = kbtools.question_paths(kbtools.KnowledgeBase.from_triples(triples), [question])
    assert path.nodes == ("watching film", "laughter")


def test_paths_start_from_the_question_concept_and_not_from_stop_words(run_cli, write_file):
    kb_path = write_file("kb.csv", "cheese,IsA,thing\nsomething you,Desires,cheese\n")
    kb = kbtools.load(kb_path)
    choices = [{"label": "A", "text": "cheese"}]
    body = {"stem": "What thing is cheese?", "question_concept": "something you", "choices": choices}
    questions = kbtools.read_questions(write_file("q.jsonl", json.dumps({"question": body, "answerKey": "A"})))
    (row,) = kbtools.question_paths(kb, questions).to_pandas().itertuples()
    assert (row.source, row.choice_text, row.is_answer) == ("something you", "cheese", True)
    assert not kbtools.question_paths(kb, questions, question_concept=False)
    assert not run_cli("extract-paths", kb_path, "--questions", "q.jsonl", "--no-question-concept").rows
