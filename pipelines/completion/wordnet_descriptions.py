"""Measure what node descriptions add to the quick completer, on a connected subgraph of WordNet 3.0.

python -m pipelines.completion.wordnet_descriptions /usr/share/wordnet

The directory holds WordNet's `data.noun`, `data.verb` and `data.adj`, as in Debian's `wordnet-base`. Like WN18RR, the
graph has well-connected synsets, one relation of each inverse pair, and both directions of a symmetric relation.
"""

from collections import Counter
from collections.abc import Mapping
from heapq import nlargest
from itertools import batched
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np
import typer

import kbtools
from kbtools import KnowledgeBase, Triple

RELATIONS = {  # By pointer symbol.
    "@": "_hypernym",
    "@i": "_instance_hypernym",
    "+": "_derivationally_related_form",
    "%m": "_member_meronym",
    "%p": "_has_part",
    ";c": "_synset_domain_topic_of",
    "-u": "_member_of_domain_usage",
    "-r": "_member_of_domain_region",
    "^": "_also_see",
    "$": "_verb_group",
    "&": "_similar_to",
}
PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj"}
MIN_DEGREE = 3  # Neighbors in the whole of WordNet.
DAMPING = 0.9
HELD_OUT_SHARE = 0.05  # For each of dev and test.


class WordNet(NamedTuple):
    triples: list[Triple]
    definitions: dict[str, str]


def read_wordnet(directory: Path) -> WordNet:
    """Name each synset by its first word, its part of speech and a number that separates homonyms: `bank noun 2`."""
    names = {}
    definitions = {}
    pointers = []
    name_counts = Counter[str]()
    for code, part_of_speech in PARTS_OF_SPEECH.items():
        for line in (directory / f"data.{part_of_speech}").read_text(encoding="utf-8").splitlines():
            if line.startswith(" "):  # The license.
                continue
            record, _, gloss = line.partition(" | ")
            offset, _, _, word_count, *fields = record.split()
            name = f"{fields[0].partition('(')[0].replace('_', ' ').lower()} {part_of_speech}"
            name_counts[name] += 1
            names[code, offset] = f"{name} {name_counts[name]}"
            definitions[names[code, offset]] = gloss.partition('; "')[0].strip()  # Without the example sentences.
            pointer_count, *pointer_fields = fields[2 * int(word_count, 16) :]
            pointer_fields = pointer_fields[: 4 * int(pointer_count)]  # A verb has its frames after them.
            for symbol, target_offset, target_code, _ in batched(pointer_fields, 4, strict=True):
                if symbol in RELATIONS:
                    pointers.append(((code, offset), RELATIONS[symbol], (target_code, target_offset)))
    triples = {Triple(names[head], relation, names[tail]) for head, relation, tail in pointers if tail in names}
    return WordNet(sorted(triple for triple in triples if triple.head != triple.tail), definitions)


def sample_subgraph(triples: list[Triple], node_count: int, random: Random) -> list[Triple]:
    """Return the triples among `node_count` nodes around a random one.

    The nodes are those of highest personalized PageRank per neighbor, which form a connected cluster.
    """
    graph = nx.Graph(triple.entities for triple in triples)
    graph.remove_nodes_from([node for node, degree in graph.degree if degree < MIN_DEGREE])
    component = sorted(max(nx.connected_components(graph), key=len))
    start = {random.choice(component): 1}
    scores = nx.pagerank(graph, DAMPING, personalization=start, nstart=start, max_iter=1000, tol=1e-12)
    nodes = set(nlargest(node_count, component, key=lambda node: scores[node] / graph.degree[node]))
    return [triple for triple in triples if nodes.issuperset(triple.entities)]


def split_triples(triples: list[Triple], random: Random) -> dict[str, list[Triple]]:
    """Return random `train`, `dev` and `test` splits. Every node keeps a triple in `train`."""
    degrees = Counter(node for triple in triples for node in triple.entities)
    held_out_count = 2 * int(HELD_OUT_SHARE * len(triples))
    train = []
    held_out = list[Triple]()
    for triple in random.sample(triples, len(triples)):
        if len(held_out) < held_out_count and all(degrees[node] > 1 for node in triple.entities):
            degrees.subtract(triple.entities)
            held_out.append(triple)
        else:
            train.append(triple)
    return {"train": train, "dev": held_out[::2], "test": held_out[1::2]}


def fit_and_evaluate(
    splits: Mapping[str, list[Triple]], split: str, descriptions: Mapping[str, str] | None
) -> kbtools.RankingReport:
    kb = KnowledgeBase.from_triples(splits["train"])
    completer = kbtools.fit_completer(kb, descriptions=descriptions, quick=True)
    return kbtools.rank_test_triples(completer, splits[split], [*splits["dev"], *splits["test"]])


def main(directory: Path, split: Literal["dev", "test"] = "test", node_count: int = 4000, seed: int = 0) -> None:
    wordnet = read_wordnet(directory)
    random = Random(seed)
    splits = split_triples(sample_subgraph(wordnet.triples, node_count, random), random)
    print(", ".join(f"{len(triples):,} {name} triples" for name, triples in splits.items()))
    descriptions = {node: wordnet.definitions[node] for triple in splits["train"] for node in triple.entities}
    reports = [fit_and_evaluate(splits, split, None), fit_and_evaluate(splits, split, descriptions)]

    print("relation\tqueries\tMRR with names\tMRR with descriptions")
    for relation, metrics in reports[0].metrics_by_relation.items():
        mrrs = [report.metrics_by_relation[relation]["mrr"] for report in reports]
        print(relation, metrics["queries"], *mrrs, sep="\t")
    for name in ("mrr", "hits_at_1", "hits_at_10"):
        print(f"{name}: {reports[0].metrics[name]} with names, {reports[1].metrics[name]} with descriptions")
    name_ranks, description_ranks = (report.ranks["rank"].to_numpy() for report in reports)
    # The two queries of a triple are correlated, so the triple is the sampling unit.
    gains = (100 / description_ranks - 100 / name_ranks).reshape(-1, 2).mean(axis=1)
    print(f"MRR gain {gains.mean():+.2f}, standard error {gains.std(ddof=1) / np.sqrt(len(gains)):.2f}")


if __name__ == "__main__":
    typer.run(main)
