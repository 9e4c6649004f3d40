import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import combinations, pairwise

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kbtools
from kbtools import KBToolsError, KnowledgeBase, Path

RELATIONS = ["IsA", "RelatedTo", "NotIsA", "Custom"]
nodes = st.sampled_from("abcdefg")


@st.composite
def searches(draw):
    """A small graph with parallel edges and self-loops, two of its nodes, and any of the filters."""
    rows = draw(
        st.lists(st.tuples(nodes, st.sampled_from(RELATIONS), nodes, st.integers(0, 3)), min_size=8, max_size=35)
    )
    kb = KnowledgeBase.from_pandas(pd.DataFrame(rows, columns=["head", "relation", "tail", "weight"]))
    existing_nodes = st.sampled_from(kb.nodes.names.to_pylist())
    relations = st.sets(st.sampled_from(kb.relations.names.to_pylist()), max_size=2)
    filters = {
        "directed": st.booleans(),
        "relations": relations,
        "exclude_relations": relations,
        "exclude_nodes": st.sets(existing_nodes, max_size=2),
        "min_weight": st.integers(0, 2),
        "max_degree": st.integers(3, 9),
    }
    return (
        kb,
        draw(existing_nodes),
        draw(existing_nodes),
        draw(st.fixed_dictionaries({"max_hops": st.integers(1, 5)}, optional=filters)),
    )


def find_networkx_paths(
    kb,
    source,
    target,
    max_hops,
    directed=False,
    relations=(),
    exclude_relations=(),
    exclude_nodes=(),
    min_weight=0,
    max_degree=99,
):
    weights = dict(zip(kb, kb.weights, strict=True))
    graph = nx.MultiDiGraph()
    for (head, relation, tail), weight in weights.items():
        reverse_weight = weights.get((tail, relation, head)) if relation == "RelatedTo" else None
        if head != tail:
            graph.add_edge(head, tail, (relation, True), weight=max(weight, reverse_weight or 0))
            if reverse_weight is None:
                graph.add_edge(tail, head, (relation, False), weight=weight)
    if source == target or source not in graph or target not in graph:
        return []

    def is_allowed_node(node):
        return node in (source, target) or (node not in exclude_nodes and graph.out_degree(node) <= max_degree)

    def is_allowed_edge(start, end, key):
        has_allowed_relation = key[0] in (relations or RELATIONS) and key[0] not in exclude_relations
        return (
            has_allowed_relation and (key[1] or not directed) and graph.edges[start, end, key]["weight"] >= min_weight
        )

    view = nx.subgraph_view(graph, filter_node=is_allowed_node, filter_edge=is_allowed_edge)
    return [
        ((source, *(end for _, end, _ in edges)), *zip(*(key for *_, key in edges), strict=True))
        for edges in nx.all_simple_edge_paths(view, source, target, max_hops)
    ]


@settings(max_examples=400)
@given(searches())
def test_all_paths_match_networkx(search):
    kb, source, target, options = search
    paths = kbtools.find_paths(kb, source, target, top_k=None, **options)
    assert Counter((p.nodes, p.relations, p.forward) for p in paths) == Counter(
        find_networkx_paths(kb, source, target, **options)
    )


@settings(max_examples=300)
@given(searches(), st.integers(1, 12))
def test_top_k_is_a_prefix_of_all_paths_in_sorted_order(search, k):
    kb, source, target, options = search
    all_paths = list(kbtools.find_paths(kb, source, target, top_k=None, **options))
    scores = [path.score for path in all_paths]
    assert scores == sorted(scores, reverse=True) == kbtools.score_paths(kb, all_paths)
    assert kbtools.find_paths(kb, source, target, top_k=k, **options) == all_paths[:k]


@settings(max_examples=200)
@given(searches(), st.integers(1, 8))
def test_diverse_top_k_is_the_best_path_of_each_node_sequence(search, k):
    kb, source, target, options = search
    best_by_nodes = {}
    for path in kbtools.find_paths(kb, source, target, top_k=None, **options):
        best_by_nodes.setdefault(path.nodes, path)
    expected = list(best_by_nodes.values())
    assert kbtools.find_paths(kb, source, target, top_k=k, diverse=True, **options) == expected[:k]
    assert kbtools.find_paths(kb, source, target, top_k=None, diverse=True, **options) == expected


def test_diverse_treats_inflections_as_one_concept():
    rows = ["farmer CapableOf plow", "farmers FormOf farmer", "farmers CapableOf plow"]
    rows += ["farmer HasA horse", "horse UsedFor plow", "farmer HasA horses", "horses UsedFor plow"]
    kb = KnowledgeBase.from_triples(row.split() for row in rows)
    paths = kbtools.find_paths(kb, "farmer", "plow", diverse=True)
    assert [path.nodes for path in paths] == [("farmer", "plow"), ("farmer", "horse", "plow")]


@pytest.mark.parametrize("top_k", [10, None])
@pytest.mark.parametrize("attachment", range(4))
def test_a_clique_behind_a_cut_vertex_is_pruned(attachment, top_k):
    chain = ["s", "a", "b", "t"]
    clique = [chain[attachment], *map(str, range(99))]
    edges = [*combinations(clique, 2), *pairwise(chain)]
    kb = KnowledgeBase.from_triples((head, "Custom", tail) for head, tail in edges)
    kbtools.find_paths(kb, "s", "t")  # Compiles the kernels.
    start_time = time.process_time()
    paths = kbtools.find_paths_batch(kb, [("s", "t"), ("t", "s")], max_hops=8, top_k=top_k)
    assert time.process_time() - start_time < 2
    assert [list(path.nodes) for path in paths] == [chain, chain[::-1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_hops": 9}, "max_hops must be an integer from 1 to 8, got 9"),
        ({"top_k": "3"}, "top_k .* got '3'"),
        ({"top_k": 0}, "top_k .* got 0"),
        ({"ranker": "best"}, "ranker .* got 'best'"),
        ({"ranker": kbtools.StructureRanker}, "Ranker instance"),
        ({"min_weight": "1"}, "min_weight must be a number"),
        ({"relations": ["Isaa"]}, 'Did you mean "IsA"'),
        ({"exclude_nodes": [None]}, "exclude_nodes: .* got None"),
        ({"pairs": [("bee", None)]}, "pairs: .* got None"),
        ({"pairs": ("bee", "honey")}, "got the item 'bee'"),
        ({"kb": "sample"}, "kb must be a KnowledgeBase, got str"),
    ],
)
def test_invalid_arguments_raise_before_iteration(sample_kb, options, message):
    with pytest.raises(KBToolsError, match=message):
        kbtools.stream_paths(**{"kb": sample_kb, "pairs": [("bee", "honey")]} | options)


def test_batch_equals_single_queries_for_any_task_size(sample_kb, monkeypatch):
    monkeypatch.setattr("kbtools.graph.search_tasks.PATHS_PER_TASK", 20)
    pairs = list(combinations(["bee", "honey", "cow", "milk", "rain", "dog", "water"], 2))
    batch = kbtools.find_paths_batch(sample_kb, [("bee", "unheard of"), *pairs], top_k=None)
    assert batch == [path for pair in pairs for path in kbtools.find_paths(sample_kb, *pair, top_k=None)]
    assert batch.unknown == ["unheard of"]
    assert batch.to_pandas().text.tolist() == [path.text for path in batch]
    assert kbtools.find_paths_batch(sample_kb, []).to_pandas().empty


def test_structure_prefers_high_weight_specific_edges_and_avoids_hubs(write_file):
    rows = ["s,UsedFor,strong,5", "s,UsedFor,plain,1", "s,RelatedTo,vague,1", "s,UsedFor,hub,1"]
    rows += [f"{middle},Causes,t,1" for middle in ("hub", "vague", "plain", "strong")]
    rows += [f"hub,IsA,thing {n},1" for n in range(500)]
    kb = kbtools.load(write_file("kb.csv", "\n".join(rows)))
    assert [path.nodes[1] for path in kbtools.find_paths(kb, "s", "t")] == ["strong", "plain", "vague", "hub"]
    chain, siblings = (Path(["x", "y", "z"], ["IsA", "is a"], [True, second]) for second in (True, False))
    assert kbtools.score_paths(kb, [chain]) > kbtools.score_paths(kb, [siblings])


def test_exceeding_max_paths_raises_instead_of_truncating():
    kb = KnowledgeBase.from_triples((str(a), "Custom", str(b)) for a, b in combinations(range(10), 2))
    assert len(kbtools.find_paths(kb, "0", "1", top_k=None, max_paths=65)) == 65
    with pytest.raises(KBToolsError, match=r"over 64 paths.*--top-k"):
        kbtools.find_paths(kb, "0", "1", top_k=None, max_paths=64)


def test_an_unknown_concept_gets_suggestions(sample_kb):
    with pytest.raises(KBToolsError, match=r'No concept "icecream" in sample. Did you mean "ice cream"'):
        kbtools.find_paths(sample_kb, "icecream", "cow")


def test_sigint_stops_a_running_search():
    script = """if True:
        import itertools, signal, kbtools
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
        clique = [(str(a), "Custom", str(b)) for a, b in itertools.combinations(range(300), 2)]
        kb = kbtools.KnowledgeBase.from_triples(clique)
        ranker = kbtools.StructureRanker(repeat=50, turn=50, hop=0, weakness=0, hub=0)
        kbtools.find_paths(kb, "0", "1")
        print(flush=True)
        kbtools.find_paths_batch(kb, [("0", "1")] * 1000, max_hops=8, top_k=100_000, ranker=ranker)
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
