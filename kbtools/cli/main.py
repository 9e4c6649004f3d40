"""The `kbtools` command."""

import logging
import sys
from typing import Annotated

import typer

import kbtools
from kbtools.cli import (
    align,
    audit,
    augment_kb,
    complete,
    download,
    evaluate,
    export,
    extract_paths,
    fit_completer,
    query,
    startup,
    stats,
    train,
    translate,
)
from kbtools.core.accounting import escape_control_characters
from kbtools.core.errors import KBToolsError
from kbtools.core.files import buffer_pipes

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    stats.stats,
    export.export,
    query.query,
    download.download,
    extract_paths.extract_paths,
    align.align,
    train.train,
    translate.translate,
    fit_completer.fit_completer,
    complete.complete,
    augment_kb.augment_kb,
    audit.audit,
):
    app.command(no_args_is_help=True)(command)
app.add_typer(evaluate.app)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print("kbtools", kbtools.__version__)
        raise typer.Exit


@app.callback()
def parse_global_options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Knowledge-base completion: paths, text-path translation and filtered augmentation.

    KB is any knowledge-base file, or the word "sample". An output's format follows its extension.
    """


def console() -> None:
    """The entry point of the console script."""
    startup.configure_process()
    main()


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, by default `sys.argv`, and raise `SystemExit`."""
    logger = logging.getLogger("kbtools")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.INFO)
    try:
        with buffer_pipes():
            app(arguments, prog_name="kbtools")
    except (KBToolsError, OSError) as error:
        sys.exit(escape_control_characters(f"Error: {error}"))


class _StderrHandler(logging.Handler):
    """Resolves `sys.stderr` for each record, because a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(escape_control_characters(record.getMessage()), file=sys.stderr)
