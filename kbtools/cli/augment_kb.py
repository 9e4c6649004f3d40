from pathlib import Path
from typing import Annotated

from typer import Context, Option

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, print_status
from kbtools.core.accounting import format_count
from kbtools.core.errors import require
from kbtools.core.files import get_extension
from kbtools.core.output import reserve_output_directory, validate_output_is_not_input
lazy from kbtools.augment.export.directory import FILE_NAMES
lazy from kbtools.augment.result import Augmentation


def augment_kb(
    context: Context,
    kb: options.KB,
    output: Annotated[Path, Option("--output", "-o", help="A directory for the new KB, its decisions and report.")],
    text: Annotated[list[Path] | None, Option(help="A document, or a directory of them. Repeat it for more.")] = None,
    triples: Annotated[Path | None, Option(help="Candidates, in any format that a KB can have.")] = None,
    complete: Annotated[int | None, Option(metavar="N", min=1, help="Propose the N likeliest missing facts.")] = None,
    reviewed: Annotated[Path | None, Option(help="A run's review.xlsx or decisions.tsv, with your verdicts.")] = None,
    undo: Annotated[str | None, Option(metavar="RUN", help="Revert a run or a review; stats lists them.")] = None,
    strictness: Annotated[float, Option(min=0, max=1, help="Higher admits fewer facts, wrong and right.")] = 0.5,
    reflow: Annotated[bool, Option("--reflow", help="Join wrapped lines; a line break ends no sentence.")] = False,
    text_column: Annotated[str | None, Option(help="The column of text in a table, where that is ambiguous.")] = None,
    pairs: Annotated[Path | None, Option(help="Also write the sentences with their facts here, for train.")] = None,
    relation: Annotated[
        list[str] | None, Option(help="Extract only this relation, not the KB's. Repeat it for more.")
    ] = None,
    extractor_url: Annotated[
        str | None, Option(metavar="URL", help="Send the text to this OpenAI-compatible server, in place of DualTKB.")
    ] = None,
    extractor_model: Annotated[str | None, Option(metavar="NAME", help="The model on that server.")] = None,
    model: options.Model = None,
    completer: options.Completer = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Add the new, consistent and plausible facts to a KB.

    Give documents to --text, and a table of triples to --triples.

    To review a run, mark rows of its review.xlsx accepted or rejected, and edit their triples if needed. Then
    give the sheet to --reviewed, with the old KB or the new. In it, witness is the fact that decided, nearest is
    the most similar known fact, and the hidden record column identifies the row: leave that column as it is.
    """
    source_count = sum(source is not None for source in (text, triples, complete, reviewed, undo))
    require(source_count == 1, "Give one of --text, --triples, --complete, --reviewed or --undo.")
    context.with_resource(reserve_output_directory(output, force=force))
    inputs = [kb, triples, reviewed, *(text or ())]
    check_output(pairs, *inputs)
    context.with_resource(kbtools.cluster(scheduler))
    input_kb = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    sentences = None
    if text:
        sentences = kbtools.read_sentences(text, reflow=reflow, encoding=encoding, text_column=text_column)
    for name in FILE_NAMES:
        validate_output_is_not_input(output / name, *inputs)
    if undo is not None:
        reverted_kb = kbtools.undo(input_kb, undo)
        result = Augmentation(reverted_kb, undo, removed=len(input_kb - reverted_kb))
    else:
        result = kbtools.augment_kb(
            input_kb,
            text=sentences,
            triples=triples,
            complete=complete,
            reviewed=reviewed,
            relations=relation,
            extractor_url=extractor_url,
            extractor_model=extractor_model,
            model=model,
            completer=completer,
            strictness=strictness,
            device=device,
            # If the KB is a text file, `encoding` is for it: a review sheet is written in UTF-8.
            encoding=None if reviewed and get_extension(Path(kb)) != ".parquet" else encoding,
        )
    result.save(output, force=force)
    if pairs:
        result.save_pairs(pairs)
    _print_summary(result, output, len(input_kb))
    if result.decision_records and not reviewed:
        print_status(f"To overrule it, edit {output / 'review.xlsx'} and run augment-kb again with --reviewed.")


def _print_summary(result: Augmentation, output: Path, input_triple_count: int) -> None:
    if result.decision_records or result.sentences:
        candidates = format_count(len(result.decision_records), "candidate")
        sentences = f" from {format_count(len(result.sentences), 'sentence')}" if result.sentences else ""
        verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in result.counts.most_common())
        print_status(f"{candidates}{sentences}: {verdicts or 'no fact was found'}.")
    if result.silent:
        print_status(f"{format_count(len(result.silent), 'sentence')} gave no candidate: see {output / 'silent.tsv'}.")
    # Undoing a review restores facts that no decision added.
    added_count = len(result.kb) - input_triple_count + result.removed
    removed = f" and took out {result.removed:,}" if result.removed else ""
    print_status(f"Added {format_count(added_count, 'fact')}{removed}, in run {result.run}.")
    print_status(f"The KB is {output / 'kb.parquet'}. See {output / 'report.html'}.")
