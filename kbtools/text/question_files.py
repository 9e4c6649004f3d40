"""Reading multiple-choice questions from JSON Lines or from a table."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.errors import InputError
from kbtools.core.files import StrPath, get_extension, read_json_lines
from kbtools.language.names import normalize_identifier
from kbtools.tables.cells import Cells
from kbtools.tables.delimited import read_delimited
from kbtools.tables.sheets import WORKBOOK_EXTENSIONS, read_workbook

STEM_COLUMN_PATTERN = re.compile(r"question(text|stem)?|stem")
ANSWER_COLUMN_PATTERN = re.compile(r"(correct|right)?answer(key)?|correct")
CHOICE_COLUMN_PATTERN = re.compile(r"(?P<prefix>choice|option|answer)?(?P<label>[a-z]|\d\d?)")
LAST_COMMON_LABEL = "H"
JSON_LAYOUT = '{"id": …, "question": {"stem": …, "choices": [{"label": …, "text": …}]}}'


class Question(NamedTuple):
    """A multiple-choice question. `choices` maps labels to texts, and `answer` is a label."""

    id: str
    stem: str
    choices: Mapping[str, str]
    answer: str | None = None
    concept: str = ""  # CommonsenseQA's `question_concept`.


def read_questions(file: StrPath, encoding: str | None = None) -> list[Question]:
    """Read a table with the columns `question`, `A`, `B` and so on, and optionally `answer` and `id`; or the JSON
    Lines of CommonsenseQA or OpenBookQA, as published or as Hugging Face datasets exports them."""
    path = Path(file)
    if get_extension(path) in WORKBOOK_EXTENSIONS:
        sheets = read_workbook(path)
    elif get_extension(path) in (".csv", ".tsv"):
        sheets = {"": read_delimited(path, encoding, 3)}
    else:
        return [_parse_record(record, path, line) for line, record in read_json_lines(path, encoding).items()]
    questions_by_sheet = {
        name: list(_parse_table(cells, id_prefix=f"{name} " if len(sheets) > 1 else ""))
        for name, cells in sheets.items()
    }
    if not any(questions_by_sheet.values()):
        raise InputError(path, "expected a header such as question, A, B, C, answer, and questions under it.")
    skipped_sheets = [name for name, questions in questions_by_sheet.items() if not questions]
    report_omitted(path, len(skipped_sheets), "sheet", f"no questions in {format_examples(skipped_sheets)}")
    return [question for questions in questions_by_sheet.values() for question in questions]


def _parse_record(record: dict[str, Any], path: Path, line: int) -> Question:
    try:
        body = record.get("question") or record["question_stem"]
        if not isinstance(body, dict):
            body = record | {"stem": body}
        stem = str(body["stem"])
        items = body["choices"]
        if isinstance(items, dict):
            pairs = list(zip(items["label"], items["text"], strict=True))
        else:
            pairs = [(item["label"], item["text"]) for item in items]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(path, f"expected a question as {JSON_LAYOUT}.", line) from error
    choices = {_format_value(label): _format_value(text) for label, text in pairs}
    if len(choices) < len(pairs):
        raise InputError(path, "two choices have the same label.", line)
    answer_key = _format_value(record.get("answerKey"))
    if isinstance(record.get("answerKey"), int | float) and answer_key not in choices:
        # It may be a 0-based or a 1-based index, so a choice with that text would be a coincidence.
        raise InputError(path, f"the answerKey {answer_key} is none of the labels {', '.join(choices)}.", line)
    answer = answer_key if answer_key in choices else _resolve_answer(answer_key, choices, path, line)
    return Question(str(record.get("id", line)), stem, choices, answer, _format_value(body.get("question_concept")))


def _format_value(value: object) -> str:
    """Return a JSON value as text. pandas writes the integers of a column with missing values as floats."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _parse_table(cells: Cells, id_prefix: str) -> Iterator[Question]:
    header = list[str]()
    column_by_label = dict[str, str]()
    for row, line, field_count in zip(cells.rows.to_pylist(), cells.lines.tolist(), cells.widths, strict=True):
        names = list(map(normalize_identifier, row))
        if not header:
            if any(map(STEM_COLUMN_PATTERN.fullmatch, names)):
                column_by_label = _find_choice_columns(names, cells.source)
            if column_by_label:
                if len(set(filter(None, names))) < sum(map(bool, names)):
                    raise InputError(cells.source, "two columns have the same name.", line)
                header = names
        elif names != header:
            if cells.separator and field_count > len(header):
                problem = f"found {field_count} fields where the header has {len(header)}."
                raise InputError(cells.source, f"{problem} Put quotes around the question.", line)
            values = {name: cell for name, cell in zip(header, row, strict=False) if cell}
            yield _parse_row({"id": f"{id_prefix}{line}"} | values, column_by_label, cells.source, line)


def _find_choice_columns(header: list[str], source: str) -> dict[str, str]:
    """Return the column name of each choice label. Labels are all letters or all numbers, and may have gaps.

    A bare letter after `LAST_COMMON_LABEL` is a label only if its predecessor is one: a column `N` numbers the rows.
    """
    matches = {match["label"].upper(): match for name in header if (match := CHOICE_COLUMN_PATTERN.fullmatch(name))}
    letters = list[str]()
    for letter in sorted(filter(str.isalpha, matches)):
        if letter <= LAST_COMMON_LABEL or matches[letter]["prefix"] or chr(ord(letter) - 1) in letters:
            letters.append(letter)
    numbers = sorted(filter(str.isdigit, matches), key=int)
    labels = max(letters, numbers, key=len)
    other_labels = [label for label in matches if label not in labels]
    report_omitted(source, len(other_labels), "column", f"not read as a choice: {format_examples(other_labels)}")
    return {label: matches[label].string for label in labels}


def _parse_row(row: dict[str, str], column_by_label: dict[str, str], source: str, line: int) -> Question:
    def find_value(pattern: re.Pattern[str]) -> str:
        return next((value for name, value in row.items() if pattern.fullmatch(name)), "")

    stem = find_value(STEM_COLUMN_PATTERN)
    choices = {label: row[name] for label, name in column_by_label.items() if name in row}
    if not stem or not choices:
        raise InputError(source, "expected a question and its choices.", line)
    answer = _resolve_answer(find_value(ANSWER_COLUMN_PATTERN), choices, source, line)
    return Question(row["id"], stem, choices, answer, row.get("questionconcept", ""))


def _resolve_answer(answer: str, choices: Mapping[str, str], source: StrPath, line: int) -> str | None:
    """Return the label of the one choice whose label or text is `answer`, ignoring case; None if `answer` is empty."""
    if not answer:
        return None
    labels = [label for label, text in choices.items() if answer.upper() in (label.upper(), text.upper())]
    if len(labels) != 1:
        problem = f"could mean {' or '.join(labels)}" if labels else f"is none of {', '.join(choices)}, nor their text"
        raise InputError(source, f'the answer "{answer}" {problem}.', line)
    return labels[0]
