"""Benchmark inputs of any size."""

from collections.abc import Iterable
from itertools import count, cycle, islice
from pathlib import Path
from random import Random

TRIPLE_HEADER = "head\trelation\ttail"


def write_inputs(data: Path, output_directory: Path, scale: float) -> None:
    """Write all inputs at `scale` times their usual size. graph.tsv and train_kb.tsv have a fixed size."""

    def read_shuffled_lines(name: str, header_line_count: int = 0) -> list[str]:
        lines = (data / name).read_text(encoding="utf-8").splitlines()[header_line_count:]
        return Random(0).sample(lines, len(lines))

    def write_rows(name: str, rows: Iterable[str], usual_count: int, header: str = "", scale: float = scale) -> None:
        lines = [header] if header else []
        lines += islice(rows, max(1, round(usual_count * scale)))
        (output_directory / name).write_text("\n".join(lines) + "\n", encoding="utf-8")

    graph_rows = read_shuffled_lines("graph/conceptnet_en.tsv", 1)
    triples = [row.split("\t") for row in graph_rows]
    # Beyond the real graph's size, synthetic heads attach to the real tails, which preserves the hubs.
    extended_rows = (
        f"{head} {copy_index or ''}".rstrip() + f"\t{relation}\t{tail}"
        for copy_index in count()
        for head, relation, tail in triples
    )
    write_rows("kb.tsv", extended_rows, 100_000, TRIPLE_HEADER)
    write_rows("graph.tsv", graph_rows, len(graph_rows), TRIPLE_HEADER, scale=1)
    write_rows("train_kb.tsv", graph_rows, 5000, TRIPLE_HEADER, scale=1)
    write_rows("small_kb.tsv", graph_rows, 2000, TRIPLE_HEADER)
    write_rows("triples.tsv", reversed(graph_rows), 400, TRIPLE_HEADER)
    train_relations = {relation for _, relation, _ in triples[:200]}
    query_rows = (f"{head}\t{relation}\t?" for head, relation, _ in reversed(triples) if relation in train_relations)
    write_rows("queries.tsv", query_rows, 200, TRIPLE_HEADER)
    write_rows("labelled.txt", cycle(read_shuffled_lines("cn100k/dev2.txt")), 100, "relation\thead\ttail\tlabel")
    write_rows("text.txt", read_shuffled_lines("text/unseen.txt"), 300)
    write_rows("long_text.txt", read_shuffled_lines("text/train.txt"), 5000)
    write_rows(
        "sentence_pairs.tsv", read_shuffled_lines("pairs/train.tsv", 1), 50, f"sentence\t{TRIPLE_HEADER}\tsource"
    )
    write_rows("questions.jsonl", read_shuffled_lines("questions/commonsenseqa_dev.jsonl"), 120)
    pair_header, *pair_rows = (data / "questions/concept_pairs.tsv").read_text(encoding="utf-8").splitlines()
    write_rows("pairs.tsv", pair_rows, 600, pair_header)
