from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import kbtools


def download(
    dataset: Annotated[Literal["conceptnet", "cn100k"], Argument()],
    output: Annotated[Path | None, Option("--output", "-o", help="A directory. By default, the cache.")] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="The URL of a directory with the same files.")] = None,
) -> None:
    """Fetch a public KB, and print its files' paths."""
    print(*kbtools.download(dataset, output, mirror=mirror), sep="\n")
