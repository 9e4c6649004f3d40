from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, write_results
from kbtools.core.files import read_numbered_lines
lazy from kbtools.core.arrow import build_table
lazy from kbtools.dualtkb.pairs import read_statements


def translate(
    context: Context,
    file: Annotated[Path, Argument(help="Sentences, one a line; or triples, or extract-paths JSON Lines.")],
    to: Annotated[Literal["path", "text"], Option(help="The language to write.")],
    output: options.Output = None,
    model: options.Model = None,
    relation: Annotated[
        list[str] | None, Option(help="To paths: write only this relation. Repeat it for more.")
    ] = None,
    beam: Annotated[int, Option(help="1 is greedy search.")] = 1,
    n_best: Annotated[int, Option(help="To paths: give the facts of this many translations.")] = 1,
    min_score: Annotated[float, Option(help="To paths: leave out less likely facts.")] = 0.0,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    encoding: options.Encoding = None,
) -> None:
    """Turn sentences into triples, or paths into sentences."""
    check_output(output, file)
    context.with_resource(kbtools.cluster(scheduler))
    if to == "text":
        statements = read_statements(file, encoding)
        texts = kbtools.DualTKB.load(model, device=device).paths_to_text([facts for _, facts in statements], beam=beam)
        write_results(
            [build_table([(line, text) for (line, _), text in zip(statements, texts, strict=True)], "line text")],
            output,
        )
        return
    lines = read_numbered_lines(file, encoding)
    results = kbtools.DualTKB.load(model, device=device).text_to_paths(
        lines.values(), relations=relation, beam=beam, n_best=n_best, min_score=min_score
    )
    rows = [
        (line, sentence, *path.triples[0], round(path.score or 0, 4))
        for (line, sentence), paths in zip(lines.items(), results, strict=True)
        for path in paths
    ]
    write_results(
        [build_table(rows, "line sentence head relation tail score")],
        output,
        ("line", "head", "relation", "tail", "score"),
    )
