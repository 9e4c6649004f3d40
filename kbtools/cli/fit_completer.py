from pathlib import Path
from typing import Annotated

from typer import Context, Option

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import print_status
from kbtools.core.files import read_numbered_lines
from kbtools.core.output import reserve_output_directory


def fit_completer(
    context: Context,
    kb: options.KB,
    output: Annotated[Path, Option("--output", "-o", help="A directory.")],
    valid: Annotated[list[Path] | None, Option(help="True triples, not in the KB, for model selection.")] = None,
    candidates: Annotated[Path | None, Option(help="More phrases to rank, one a line.")] = None,
    descriptions: Annotated[Path | None, Option(help="A table of node and description.")] = None,
    quick: Annotated[bool, Option("--quick", help="Train less, on a smaller encoder, with no DualTKB.")] = False,
    encoder: Annotated[str | None, Option(help="A Hugging Face name or directory, to embed the nodes with.")] = None,
    device: options.Device = "auto",
    force: options.Force = False,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Learn to predict a KB's missing facts."""
    context.with_resource(reserve_output_directory(output, force=force))
    train_kb = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    valid_kbs = [kbtools.load(file, encoding=encoding, schema=train_kb.schema) for file in valid or ()]
    completer = kbtools.fit_completer(
        train_kb,
        valid=[triple for valid_kb in valid_kbs for triple in valid_kb],
        candidates=list(read_numbered_lines(candidates, encoding).values()) if candidates else [],
        descriptions=kbtools.read_descriptions(descriptions, encoding) if descriptions else None,
        quick=quick,
        encoder=encoder,
        device=device,
    )
    completer.save(output, force=force)
    print_status(f"Use it with --completer {output}.")
