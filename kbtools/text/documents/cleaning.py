"""Removing what typesetting and referencing add to a text: ligatures, hyphenation and citation marks."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Container, Sequence

from kbtools.text.documents.lexicon import load_dictionary

SOFT_HYPHEN = "\u00ad"

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_CONTROLS = dict.fromkeys([*range(0x09), *range(0x0E, 0x1C), *range(0x7F, 0x85), *range(0x86, 0xA0)])
_INVISIBLES = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\ufffc"))
_SURROGATES = dict.fromkeys(range(0xD800, 0xE000), "\ufffd")  # JSON can spell them, and UTF-8 can't store them.
_REPLACEMENTS = _LIGATURES | _CONTROLS | _INVISIBLES | _SURROGATES | {0x2010: "-", 0x2011: "-"}
_SUPERSCRIPTS = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_DIGIT = "[⁰¹²³⁴-⁹]"
_RANGE = r"\d{1,4}(?:\.\d{1,2})?(?:[-–]\d{1,4})?"
_CITATION = re.compile(
    rf"""
    (?:
        (?:\ ?\[(?:
            [1-9]\d{{0,2}} (?:\ ?[-–,;]\ ?\d{{1,3}})*             # [1], [2, 5-7]
            | (?:note|nb|n|fn)\ \d+ | \^\w+                       # [note 1], [^1]
            | [a-z\ ]{{0,40}} (?:needed|\?|verify|verification|citation\ given|discuss|dead\ link)
            | dubious\ .\ discuss | update | edit | sic
        )\] | (?<!\s)\[[a-z]\](?!\w) | (?<=[.,])[a-z]\[\u203a\])+      # Lettered notes
        (?::\ ?{_RANGE} (?:,\ {_RANGE})* (?=\ [A-Z]|$|[.,;]))?    # [1]:239-240
        | (?<=[.,;"”]):\ ?{_RANGE} (?:,\ {_RANGE})* (?=\ |$)      # The same, once its brackets were stripped
        | \ \((?:[A-Z][\w-]+ (?:\ et\ al\.?|\ &\ [A-Z][\w-]+) ,?\ \d{{4}}[a-z]? (?:;\ )?){{1,9}}\)
        # A raised number, but not that of m² or 10³
        | (?:(?<=[A-Za-z]{{3}})|(?<=[.,;:"”])) {_DIGIT}{{1,3}} (?:[,⁻]{_DIGIT}{{1,3}}){{0,20}} (?![\w⁺⁻])
        | ^{_DIGIT}+ (?:\ |(?=[A-Za-z]{{3}}))                       # A footnote's own number
    )
    """,
    re.VERBOSE,
)
_LAST_FRAGMENT = re.compile(r"(?<![^\W\d_])([^\W\d_]+)-$")
_FIRST_FRAGMENT = re.compile(r"[^\W\d_]*")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")


def normalize_text(text: str) -> str:
    """Expand ligatures, delete invisible characters and collapse white space. A final soft hyphen stays."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_REPLACEMENTS)).rstrip()
        text = text[:-1].replace(SOFT_HYPHEN, "") + text[-1:]
    return " ".join(text.split())


def format_superscript(text: str) -> str:
    """Raised text as plain text. Digits stay raised, so that `remove_citations` can tell a note from an exponent."""
    if re.fullmatch(r"[-+−–,\d ]+", text):
        return text.replace(" ", "").translate(_SUPERSCRIPTS)
    return "" if re.fullmatch(r"[*\u2217†‡§]+", text) else text


def remove_citations(text: str, offsets: Sequence[int] = ()) -> tuple[str, list[int]]:
    """The text without citation marks, and where each of `offsets` then lies.

    >>> remove_citations("Otters swim.[1][citation needed] They dive.:239–240", [33])
    ('Otters swim. They dive.', [13])
    """
    parts = []
    ends = [0]
    removed_counts = [0]
    for match in _CITATION.finditer(text):
        parts.append(text[ends[-1] : match.start()])
        ends.append(match.end())
        removed_counts.append(removed_counts[-1] + len(match[0]))
    shifted = [offset - removed_counts[bisect_right(ends, offset) - 1] for offset in offsets]
    return "".join([*parts, text[ends[-1] :]]), shifted


def collect_words(text: str) -> set[str]:
    """The words of `text` in lower case. A hyphenated compound is one word."""
    return set(_WORD.findall(text.lower()))


def join_lines(lines: Sequence[str], document_words: Container[str] = ()) -> tuple[str, list[int]]:
    """Wrapped lines as one text without end-of-line hyphenation, and the offset of each line in it.

    >>> join_lines(["Otters are well-", "known mam-", "mals."])[0]
    'Otters are well-known mammals.'
    """
    parts = []
    offsets = []
    length = 0
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        offsets.append(length)
        parts.append(_end_line(line, next_line, document_words))
        length += len(parts[-1])
    return "".join(parts).rstrip(), offsets


def _end_line(line: str, next_line: str, document_words: Container[str]) -> str:
    if line.endswith(SOFT_HYPHEN):
        return line[:-1]
    if not line.endswith(("-", "–", "—", "/")) or line.endswith((" -", " --", " –", " —", " /")):
        return line if next_line.startswith("—") and next_line[1:2].isalpha() else line + " "
    last = _LAST_FRAGMENT.search(line)
    first = _FIRST_FRAGMENT.match(next_line)
    if not (last and first and first[0]):
        return line
    prefix = last[1].lower()
    suffix = first[0].lower()
    dictionary = load_dictionary()
    if prefix + suffix in document_words:
        return line[:-1]
    if f"{prefix}-{suffix}" in document_words or (first[0].istitle() and prefix not in ("mc", "mac")):
        return line
    if prefix + suffix in dictionary:
        return line[:-1]
    if suffix in ("and", "or"):  # As in "pre- and post-war".
        return line + " "
    # The dictionary has many abbreviations of two or three letters, which are also common syllables.
    is_suffix_word = suffix in dictionary or (len(prefix) > 3 and suffix.removesuffix("ed") in dictionary)
    is_compound = prefix in dictionary and is_suffix_word and min(len(prefix), len(suffix)) > 2
    follows_acronym = last[1].isupper() and first[0].islower()
    return line if is_compound or follows_acronym or len(prefix) == 1 else line[:-1]
