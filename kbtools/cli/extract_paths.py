from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option
lazy import numpy as np

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, format_count, print_status, write_results
from kbtools.core.errors import require
from kbtools.core.files import get_extension, read_numbered_lines, read_text
lazy from kbtools.graph.paths import Paths
lazy from kbtools.graph.search import Queries, SearchConfig, run_search
lazy from kbtools.kb.io import read_pairs
lazy from kbtools.kb.linking import get_linker
lazy from kbtools.text.questions import build_choice_queries, build_sentence_queries

TERMINAL_COLUMNS = ("line", "id", "choice", "score", "text")


def extract_paths(
    context: Context,
    kb: options.KB,
    source: Annotated[str | None, Option("--from", metavar="CONCEPT", help="With --to: one pair.")] = None,
    target: Annotated[str | None, Option("--to", metavar="CONCEPT", help="The target of --from.")] = None,
    pairs: Annotated[Path | None, Option(help="A table with the columns source and target.")] = None,
    text: Annotated[Path | None, Option(help="Sentences, one a line: connect the concepts of each.")] = None,
    questions: Annotated[
        Path | None, Option(help="A table of question, A, B, …, answer; or CommonsenseQA or OpenBookQA JSON Lines.")
    ] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Draw N random walks.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help=".jsonl, .tsv, .csv, .parquet; .html draws.")] = None,
    max_hops: Annotated[int, Option(help="The maximum length of a path.")] = 3,
    top_k: Annotated[int, Option(help="The number of paths for each pair or choice.")] = 10,
    all_paths: Annotated[bool, Option("--all", help="Every path, not the top k.")] = False,
    diverse: Annotated[bool, Option("--diverse", help="Only the best path of each sequence of concepts.")] = False,
    rank: Annotated[Literal["structure", "semantic"], Option(help="Semantic adds phrase embeddings.")] = "structure",
    descriptions: Annotated[Path | None, Option(help="For --rank semantic: a table of node and description.")] = None,
    directed: Annotated[bool, Option("--directed", help="Never follow an edge from tail to head.")] = False,
    relations: options.Relations = None,
    exclude_relations: options.ExcludedRelations = None,
    exclude_node: Annotated[list[str] | None, Option(metavar="CONCEPT", help="Never pass through these.")] = None,
    min_weight: options.MinWeight = None,
    max_degree: Annotated[int | None, Option(help="Never pass through a node with more edges.")] = None,
    max_paths: Annotated[int, Option(min=1, help="Refuse a query with more paths.")] = 10_000_000,
    no_question_concept: Annotated[
        bool, Option("--no-question-concept", help="With --questions: ignore the field question_concept.")
    ] = False,
    subgraphs: Annotated[
        Path | None, Option(help="With --questions: also write each choice's subgraph, as a table or .npz arrays.")
    ] = None,
    subgraph_layout: Annotated[
        Literal["kb", "qagnn"], Option(help="qagnn has QA-GNN's 17 merged relations, and node scores.")
    ] = "kb",
    vocabulary: Annotated[Path | None, Option(help="For --subgraphs: concepts, one a line, in order of id.")] = None,
    max_nodes: Annotated[int, Option(min=1, help="The maximum size of a subgraph.")] = 200,
    seed: Annotated[int, Option(help="For --sample.")] = 0,
    min_hops: Annotated[int, Option(help="For --sample.")] = 1,
    hold_out: Annotated[list[str] | None, Option(metavar="KB", help="For --sample: avoid its node pairs.")] = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Find or sample the paths between concepts.

    A higher score is better. It is minus the cost of a path, which grows with its length and with hubs.
    """
    mode_count = sum(mode is not None for mode in (source, pairs, text, questions, sample))
    require(
        mode_count == 1 and (source is None) == (target is None),
        "Give one of --from with --to, --pairs, --text, --questions or --sample.",
    )
    require(questions or not subgraphs, "--subgraphs needs --questions.")
    require(questions or not no_question_concept, "--no-question-concept needs --questions.")
    require(
        subgraphs or not (vocabulary or subgraph_layout != "kb"), "--vocabulary and --subgraph-layout need --subgraphs."
    )
    require(sample is not None or (min_hops == 1 and not hold_out), "--min-hops and --hold-out need --sample.")
    require(sample is None or not diverse, "--diverse does not apply to --sample.")
    require(rank == "semantic" or not descriptions, "--descriptions needs --rank semantic.")
    require(
        not (subgraphs and output) or subgraphs.resolve() != output.resolve(), "--subgraphs and -o must be two files."
    )
    inputs = (kb, schema, pairs, text, questions, vocabulary, descriptions, *(hold_out or ()))
    check_output(output, *inputs, also=[".html"])
    check_output(subgraphs, *inputs, also=[".npz"])
    path_filter = kbtools.PathFilter(
        directed=directed,
        relations=options.split_names(relations),
        exclude_relations=options.split_names(exclude_relations),
        exclude_nodes=exclude_node or (),
        min_weight=min_weight,
        max_degree=max_degree,
    )
    ranker: kbtools.Ranker = kbtools.StructureRanker()
    if rank == "semantic":
        description_by_node = kbtools.read_descriptions(descriptions, encoding) if descriptions else {}
        ranker = kbtools.SemanticRanker(device=device, descriptions=description_by_node)
    config = SearchConfig(max_hops, None if all_paths else top_k, diverse, ranker, max_paths, path_filter)
    context.with_resource(kbtools.cluster(scheduler))
    graph = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)

    if sample is not None:
        held_out = [(head, tail) for file in hold_out or () for head, _, tail in kbtools.load(file, encoding=encoding)]
        walks = kbtools.sample_paths(
            graph, sample, max_hops=max_hops, min_hops=min_hops, seed=seed, hold_out=held_out, **asdict(path_filter)
        )
        _write_paths([walks], output)
        return

    unknown_noun = "unknown concept"
    if questions:
        question_list = kbtools.read_questions(questions, encoding)
        choices = kbtools.ground_choices(graph, question_list, question_concept=not no_question_concept)
        queries = build_choice_queries(choices)
        unknown_noun = "unknown phrase"
    elif text:
        queries = build_sentence_queries(graph, read_numbered_lines(text, encoding))
        unknown_noun = "unconnected sentence"
    elif pairs:
        queries = Queries.from_name_pairs(graph, read_pairs(pairs, encoding))
    else:
        _report_linked_names(graph, [str(source), str(target)])
        queries = Queries.from_name_pairs(graph, [(source, target)])
    if subgraphs:  # Validated now, before any output is written, and computed when it is saved.
        subgraph_tables = kbtools.choice_subgraphs(
            graph,
            choices,
            max_hops=max_hops,
            max_nodes=max_nodes,
            layout=subgraph_layout,
            vocabulary=read_text(vocabulary, encoding).split("\n") if vocabulary else None,
            device=device,
            **asdict(path_filter),
        )

    path_counts = list[int]()
    _write_paths(_count_paths(run_search(graph, queries, config), path_counts), output)
    if subgraphs:
        kbtools.save_subgraphs(subgraph_tables, subgraphs)
    if source is None or output or not path_counts:
        print_status(
            f"Found {format_count(sum(path_counts), 'path')} of up to {format_count(max_hops, 'hop')}, "
            f"for {len(path_counts):,} of {format_count(len(queries), 'choice' if questions else 'pair')}."
        )
    if queries.unknown:
        examples = ", ".join(f'"{name[:40]}"' for name in queries.unknown[:3])
        print_status(f"Skipped {format_count(len(queries.unknown), unknown_noun)}, such as {examples}.")


def _report_linked_names(kb: kbtools.KnowledgeBase, names: list[str]) -> None:
    """Print the node that each name links to, if it is spelled differently. An unknown name is an error."""
    linked_ids = get_linker(kb).look_up(names, required=True)
    for name, linked_id, exact_id in zip(names, linked_ids, kb.nodes.find(names), strict=True):
        if linked_id != exact_id:
            print_status(f'Using "{kb.nodes[linked_id]}" for "{name}".')


def _count_paths(blocks: Iterable[Paths], path_counts: list[int]) -> Iterator[Paths]:
    """Yield `blocks`, and append to `path_counts` the count of each query that has paths."""
    for block in blocks:
        path_counts += np.unique_counts(block.queries).counts.tolist()
        yield block


def _write_paths(blocks: Iterable[Paths], output: Path | None) -> None:
    if output and get_extension(output) == ".html":
        kbtools.draw(Paths.concatenate(blocks), output)
    else:
        write_results((table for block in blocks for table in block.tables()), output, TERMINAL_COLUMNS)
