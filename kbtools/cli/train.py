from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import print_status


def train(
    output: Annotated[Path, Option("--output", "-o", help="A directory. An unfinished run in it is resumed.")],
    recipe: Annotated[Path | None, Argument(help="A TOML file of settings, which the options override.")] = None,
    kb: Annotated[str | None, Option(help="A KB to sample unpaired paths from.")] = None,
    text: Annotated[Path | None, Option(help="Unpaired sentences, one a line.")] = None,
    pairs: Annotated[list[Path] | None, Option(help="A table of sentence, head, relation, tail.")] = None,
    valid: Annotated[Path | None, Option(help="Pairs to choose by. By default, a tenth of --pairs.")] = None,
    weak: Annotated[bool, Option("--weak", help="Also make pairs by aligning --text with --kb.")] = False,
    init: Annotated[str | None, Option(metavar="MODEL", help='Fine-tune a model directory, or "default".')] = None,
    steps: Annotated[int | None, Option(help="By default, ten passes over the pairs.")] = None,
    minutes: Annotated[float | None, Option(help="Train for no longer than this.")] = None,
    seed: Annotated[int | None, Option(help="By default, 0.")] = None,
    device: options.Device = "auto",
    force: options.Force = False,
    encoding: options.Encoding = None,
) -> None:
    """Train or fine-tune a DualTKB model.

    To teach a new relation, use --init default with forty pairs or more, in the wordings that you expect.
    Leave the triple empty for a sentence that states no fact.
    """
    data = {"kb": kb, "text": text, "pairs": pairs, "valid": valid, "weak": weak or None, "encoding": encoding}
    kbtools.train(
        output, recipe, device=device, force=force, init=init, steps=steps, minutes=minutes, seed=seed, **data
    )
    print_status(f"The best model is in {output}. Use it with --model {output}.")
