from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, print_metrics, write_results
from kbtools.core.errors import require
from kbtools.core.files import read_numbered_lines

app = Typer(name="evaluate", help="Score a model on test data.", no_args_is_help=True)


@app.command(no_args_is_help=True)
def translation(
    pairs: Annotated[Path, Argument(help="A table of sentence, head, relation, tail.")],
    model: options.Model = None,
    bert_score_encoder: Annotated[
        str, Option(help="A Hugging Face name or directory.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
    as_json: options.Json = False,
    device: options.Device = "auto",
    encoding: options.Encoding = None,
) -> None:
    """Score DualTKB in both directions."""
    test_pairs = kbtools.read_sentence_pairs(pairs, encoding)
    embedder = kbtools.Embedder(bert_score_encoder, device)
    metrics = kbtools.evaluate_translation(kbtools.DualTKB.load(model, device=device), test_pairs, embedder)
    print_metrics(metrics, as_json)


@app.command(no_args_is_help=True)
def completion(
    kb: options.KB,
    test: Annotated[Path, Argument(help="True triples that the KB lacks.")],
    also_true: Annotated[list[Path] | None, Option(help="More true triples to filter out of the ranks.")] = None,
    ranks: Annotated[Path | None, Option(help="Write each query's rank to this table.")] = None,
    by_relation: Annotated[bool, Option("--by-relation", help="Also print the metrics of each relation.")] = False,
    completer: options.Completer = None,
    model: Annotated[
        Path | None, Option(help='Rank by the likelihood of a DualTKB: the output directory of train, or "default".')
    ] = None,
    candidates: Annotated[Path | None, Option(help="With --model: more phrases to rank, one a line.")] = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Score link prediction: filtered MRR and Hits, in both directions."""
    require(not (model and completer), "Give --completer or --model, not both.")
    require(model or not candidates, "--candidates needs --model. A completer gets its candidates in fit-completer.")
    check_output(ranks, kb, test, schema, candidates, *(also_true or ()))
    train_kb, test_kb, *other_kbs = (
        kbtools.load(str(file), encoding=encoding, columns=columns, language=language, schema=schema)
        for file in (kb, test, *(also_true or ()))
    )
    true_triples = [triple for other_kb in other_kbs for triple in other_kb]
    if model:
        phrases = list(read_numbered_lines(candidates, encoding).values()) if candidates else []
        dualtkb = kbtools.DualTKB.load(str(model), device=device)
        report = kbtools.rank_by_likelihood(dualtkb, train_kb, test_kb, true_triples, candidates=phrases)
    else:
        fitted_completer = kbtools.Completer.load(completer, train_kb, device=device)
        report = kbtools.rank_test_triples(fitted_completer, test_kb, true_triples)
    if ranks:
        write_results([report.ranks], ranks)
    print_metrics(
        {**report.metrics, "by_relation": report.metrics_by_relation} if by_relation else report.metrics, as_json
    )


@app.command(no_args_is_help=True)
def classification(
    kb: options.KB,
    test: Annotated[Path, Argument(help="Triples labelled 1 or 0.")],
    valid: Annotated[list[Path] | None, Option(help="More of them, to choose the threshold by.")] = None,
    completer: options.Completer = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Score triple classification: accuracy and the Brier score."""
    test_cases = kbtools.read_labelled(test, encoding)
    valid_cases = [case for file in valid or () for case in kbtools.read_labelled(file, encoding)]
    train_kb = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    fitted_completer = kbtools.Completer.load(completer, train_kb, device=device)
    print_metrics(kbtools.evaluate_classification(fitted_completer, test_cases, valid_cases), as_json)
