from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, format_count, print_status, write_results
from kbtools.core.files import read_numbered_lines
lazy from kbtools.core.arrow import build_table


def align(
    kb: options.KB,
    text: Annotated[Path, Argument(help="Sentences, one a line.")],
    output: options.Output = None,
    min_score: Annotated[float, Option(min=0, max=1, help="Lower raises recall and lowers precision.")] = 0.8,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Pair sentences with the facts that they state."""
    check_output(output, kb, schema, text)
    sentence_by_line = read_numbered_lines(text, encoding)
    line_numbers = list(sentence_by_line)
    sentences = list(sentence_by_line.values())
    knowledge_base = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    alignments = kbtools.align(knowledge_base, sentences, min_score=min_score)
    rows = [
        (sentences[ordinal - 1], *triple, score, line_numbers[ordinal - 1]) for ordinal, triple, score in alignments
    ]
    write_results([build_table(rows, "sentence head relation tail score line")], output)
    print_status(f"Paired {len(alignments):,} of {format_count(len(sentences), 'sentence')}.")
