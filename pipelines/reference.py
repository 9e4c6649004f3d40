"""Generate docs/reference.md from the commands' help and the API's docstrings.

python -m pipelines.reference
"""

import annotationlib
import dataclasses
import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import typer

import kbtools
from kbtools.cli.main import app

OUTPUT_PATH = Path(__file__).parents[1] / "docs" / "reference.md"
# Methods that only other packages of kbtools call. They may change in any release.
INTERNAL_METHODS = (
    "rank decode shared embed_pieces embed_cached pieces view relation_mask get_or_build_index from_rows rows"
).split()
# Dataclasses that users construct, and whose fields are therefore listed.
CONFIG_CLASSES = ("Path", "PathFilter", "Relation", "SemanticRanker", "StructureRanker")
MIN_SHARED_OPTION_COUNT = 5
INTRODUCTION = """# Reference

Written by `python -m pipelines.reference`. `kbtools COMMAND --help` and Python's `help` say the same, with examples.
`kbtools --version` and `kbtools.__version__` give the version, and `kbtools --install-completion` sets up your shell.
"""


class OptionRow(NamedTuple):
    option: str
    default: str
    meaning: str


def format_table(header: tuple[str, ...], rows: list[Any]) -> str:
    """Return a Markdown table. A pipe ends a cell even inside a code span, so it is escaped."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def iter_commands(group: Any, prefix: str = "kbtools") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def describe_option(option: Any) -> OptionRow:
    names = ", ".join(option.opts) if option.param_type_name == "option" else option.name.upper()
    default = "" if option.default is None or option.default is False else str(option.default)
    meaning = option.help or ""
    annotation = option.type_descriptor.annotation
    if get_origin(annotation) is Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(annotation))}."
    return OptionRow(f"`{names}`", "required" if option.required else default, " ".join(meaning.split()))


def iter_command_sections() -> Iterator[str]:
    commands = dict(iter_commands(typer.main.get_command(app)))
    row_counts = Counter(describe_option(option) for command in commands.values() for option in command.params)
    shared_rows = [
        row for row, count in row_counts.items() if count >= MIN_SHARED_OPTION_COUNT and row.option.startswith("`--")
    ]
    yield "## Commands\n\nOptions that many commands share:"
    yield format_table(OptionRow._fields, shared_rows)
    for name, command in commands.items():
        rows = list(map(describe_option, command.params))
        yield f"### `{name}`\n\n{inspect.cleandoc(command.help)}"
        yield format_table(OptionRow._fields, [row for row in rows if row not in shared_rows])
        if shared_names := [row.option for row in rows if row in shared_rows]:
            yield f"Also {', '.join(shared_names)}."


def describe_member(name: str, member: Any) -> tuple[str, str]:
    signature = ""
    if hasattr(member, "_fields"):
        signature = f"({', '.join(member._fields)})"
    elif name in CONFIG_CLASSES:
        signature = f"({', '.join(format_field(field) for field in dataclasses.fields(member) if field.repr)})"
    elif callable(member) and not inspect.isclass(member):
        parameters = inspect.signature(member, annotation_format=annotationlib.Format.STRING).parameters.values()
        bare_parameters = [item.replace(annotation=item.empty) for item in parameters if item.name != "self"]
        signature = str(inspect.Signature(bare_parameters))
    summary = " ".join((member.__doc__ or "").split(">>>")[0].split())
    return f"`{name}{signature}`", summary


def format_field(field: dataclasses.Field[Any]) -> str:
    if field.default is not dataclasses.MISSING:
        return f"{field.name}={field.default!r}"
    return field.name if field.default_factory is dataclasses.MISSING else f"{field.name}=…"


def describe_class(name: str, cls: type) -> Iterator[tuple[str, str]]:
    yield describe_member(name, cls)
    bases = [base for base in cls.__mro__ if base.__module__.startswith("kbtools")]
    for member_name in dict.fromkeys(member_name for base in bases for member_name in vars(base)):
        if member_name.startswith("_") or member_name in INTERNAL_METHODS:
            continue
        member = getattr(cls, member_name)
        if (inspect.isroutine(member) or isinstance(member, property)) and member.__doc__:
            yield describe_member(f"{name}.{member_name}", member)


def iter_api_sections() -> Iterator[str]:
    members = {name: getattr(kbtools, name) for name in kbtools.__all__}
    function_rows = [describe_member(name, member) for name, member in members.items() if not inspect.isclass(member)]
    class_rows = [
        row for name, member in members.items() if inspect.isclass(member) for row in describe_class(name, member)
    ]
    yield "## Python\n\nAll of these are in `kbtools`."
    yield format_table(("name", "description"), function_rows)
    yield "### Classes"
    yield format_table(("name", "description"), class_rows)


def render_page() -> str:
    return INTRODUCTION + "".join(f"\n{section}\n" for section in (*iter_command_sections(), *iter_api_sections()))


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_page(), encoding="utf-8")
