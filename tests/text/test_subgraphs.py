import json

import numpy as np
import pytest

import kb_data
import kbtools
from kbtools import KBToolsError, KnowledgeBase


def test_subgraphs_are_induced_subgraphs(run_cli, sample_kb, tmp_path):
    run_cli(
        "extract-paths", "sample", "--questions", kb_data.SAMPLE_QUESTIONS, "--subgraphs", "g.jsonl", "--max-nodes", 20
    )
    graphs = [json.loads(line) for line in (tmp_path / "g.jsonl").read_text().splitlines()]
    assert len(graphs) == 48
    for graph in graphs:
        nodes = graph["nodes"]
        edges = {(nodes[a], r, nodes[b]) for a, b, r in zip(*graph["edge_index"], graph["relations"], strict=True)}
        assert edges == {triple for triple in sample_kb if triple.head in nodes and triple.tail in nodes}
        assert len(nodes) == len(graph["node_types"]) <= 20


KB_ROWS = """hive,HasA,honey
honey,PartOf,hive
bee,LocatedNear,hive
bee,FormOf,garden
bee,Synonym,wasp
wasp,AtLocation,garden
bee,Desires,pollen
pollen,AtLocation,garden
"""
VOCABULARY = ["zebra", "honey", "", "garden", "wasp", "hive", "bee"]


def test_qagnn_arrays_have_merged_relations_vocabulary_ids_scores_and_labels(run_cli, write_file):
    write_file("q.csv", "question,A,B,C,answer\nWhere do bees keep honey?,hive,garden,xyzzy,A")
    write_file("kb.csv", KB_ROWS)
    write_file("concepts.txt", "\n".join(VOCABULARY))
    options = "--questions q.csv --subgraphs g.npz --subgraph-layout qagnn --vocabulary concepts.txt"
    summary = run_cli("extract-paths", "kb.csv", *options.split()).err
    assert "left out 1 fact: no merged relation includes FormOf" in summary
    assert "left out 2 facts: the vocabulary lacks" in summary

    with np.load("g.npz") as file:
        arrays = dict(file)
    assert arrays["is_answer"].tolist() == [1, 0, 0]
    node_ids = np.split(arrays["node_ids"], arrays["node_offsets"][1:-1])
    edges = np.split(np.vstack([arrays["edge_index"], arrays["edge_types"]]).T, arrays["edge_offsets"][1:-1])
    triples = [
        sorted((VOCABULARY[ids[head]], edge_type, VOCABULARY[ids[tail]]) for head, tail, edge_type in rows)
        for ids, rows in zip(node_ids, edges, strict=True)
    ]
    assert triples == [[("bee", 1, "hive"), ("honey", 8, "hive")], [("bee", 15, "wasp"), ("wasp", 1, "garden")], []]
    assert arrays["node_types"].tolist() == [0, 0, 1, 0, 0, 1, 2, 0, 0]
    bee_score, _, _, wasp_score = arrays["node_scores"][3:7]
    assert bee_score > wasp_score


def test_qagnn_layout_raises_without_conceptnet_relations():
    with pytest.raises(KBToolsError, match="needs the relations of ConceptNet"):
        kbtools.choice_subgraphs(KnowledgeBase.from_triples([("a", "Custom", "b")]), [], layout="qagnn")
