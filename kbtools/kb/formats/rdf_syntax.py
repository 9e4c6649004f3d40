"""Detecting the syntax of an RDF file, and validating what Oxigraph's parsers do not."""

import codecs
import re
from pathlib import Path
from xml.parsers import expat

from pyoxigraph import RdfFormat

from kbtools.core.errors import InputError
from kbtools.core.files import decode_text, get_extension, read_bytes

# Oxigraph recurses over nested triple terms, and takes quadratic time over nested JSON and XML.
MAX_TRIPLE_TERM_DEPTH = 100
MAX_DOCUMENT_DEPTH = 500
DECLARATION_BYTES = 200
CONCEPTNET_API_KEYS = ("edges", "features", "rel")
JSON_LD_KEYWORDS = ("@context", "@graph", "@id")
XML_EXTENSIONS = (".rdf", ".owl", ".xml")
SYNTAX_BY_EXTENSION = {
    ".nt": RdfFormat.N_TRIPLES,
    ".nq": RdfFormat.N_QUADS,
    ".ttl": RdfFormat.TURTLE,
    ".trig": RdfFormat.TRIG,
    ".n3": RdfFormat.N3,
    ".json": RdfFormat.JSON_LD,
    ".jsonld": RdfFormat.JSON_LD,
}
# The tokens of Turtle and SPARQL in which a bracket or a keyword is only text: strings, comments and escapes.
TEXT_TOKEN = "|".join(
    [
        *(rf"{quote * 3}(?:[^{quote}\\]++|\\.|{quote}(?!{quote * 2}))*+{quote * 3}" for quote in "\"'"),
        *(rf"{quote}(?:[^{quote}\\\n]++|\\.)*+{quote}" for quote in "\"'"),
        r"#[^\n\r]*|\\.",
    ]
)
_TURTLE_TOKEN = re.compile(rf"(?P<open><<)|(?P<close>>>)|<[^<>\s]*+>|{TEXT_TOKEN}")
_JSON_TOKEN = re.compile(r'(?P<open>[\[{])|(?P<close>[]}])|"(?:[^"\\]++|\\.)*+"')
_XML_START = re.compile(r"\s*<(\?|!|[\w:.-]+\s|[\w.-]+(:RDF)?/?>)")
_XML_ENCODING = re.compile(r"""\A(\s*<\?xml[^>]*?)\sencoding\s*=\s*["']([\w.:-]+)["']""")
_FOREIGN_ROOTS = {
    "http://www.w3.org/2002/07/owl# Ontology": "OWL/XML",
    "http://www.w3.org/2004/03/trix/trix-1/ TriX": "TriX",
    "http://graphml.graphdrawing.org/xmlns graphml": "GraphML (rename it to .graphml)",
}
_FOREIGN_SYNTAXES = {
    r"(Prefix|Ontology)\s*\(": "OWL functional syntax",
    r"(Prefix|Ontology|Class):\s": "OWL Manchester syntax",
    r"format-version:": "OBO (rename it to .obo)",
}


def read_document(path: Path, encoding: str | None) -> tuple[str, RdfFormat]:
    """Return the text of an RDF file and its syntax. The content decides for `XML_EXTENSIONS`."""
    data = read_bytes(path)
    extension = get_extension(path)
    text = decode_text(data, path, encoding or find_declared_encoding(data))
    if "\0" in text[:4]:  # Later in the text, it may be inside a literal.
        raise InputError(path, "not a text file, or one that needs --encoding, such as utf-16-le.")
    syntax = _detect_syntax(text, path) if extension in XML_EXTENSIONS else SYNTAX_BY_EXTENSION[extension]
    if syntax == RdfFormat.RDF_XML:
        text = _XML_ENCODING.sub(r"\1", text)  # Oxigraph reads only UTF-8, which the text now is.
        _validate_xml(text, path)
    elif syntax == RdfFormat.JSON_LD:
        _validate_depth(text, _JSON_TOKEN, MAX_DOCUMENT_DEPTH, path)
    elif text.count("<<") > MAX_TRIPLE_TERM_DEPTH:
        _validate_depth(text, _TURTLE_TOKEN, MAX_TRIPLE_TERM_DEPTH, path)
    return text, syntax


def is_json_ld(document: object) -> bool:
    """Return whether parsed JSON has JSON-LD's keywords, and is not ConceptNet's API, which has them too."""
    objects = [item for item in (document if isinstance(document, list) else [document]) if isinstance(item, dict)]
    for item in objects:
        has_inline_context = isinstance(item.get("@context"), dict)
        if not has_inline_context and not item.keys().isdisjoint(CONCEPTNET_API_KEYS):
            return False
    return any(key in JSON_LD_KEYWORDS or "://" in key for item in objects for key in item)


def find_declared_encoding(data: bytes) -> str | None:
    """Return the encoding that the XML declaration at the start of `data` names."""
    declaration = _XML_ENCODING.match(data[:DECLARATION_BYTES].removeprefix(codecs.BOM_UTF8).decode("latin-1"))
    return declaration[2] if declaration else None


def _detect_syntax(text: str, path: Path) -> RdfFormat:
    if _XML_START.match(text):
        return RdfFormat.RDF_XML
    start = re.sub(r"\A(?:\s++|#.*+)*+", "", text[:100_000])
    for pattern, name in _FOREIGN_SYNTAXES.items():
        if re.match(pattern, start):
            raise _create_foreign_syntax_error(path, name)
    return RdfFormat.JSON_LD if re.match(r"(\[\s*)?\{", start) else RdfFormat.TURTLE


def _create_foreign_syntax_error(path: Path, name: str) -> InputError:
    return InputError(path, f"is {name}, which is not read as RDF. Protégé and ROBOT convert ontologies to Turtle.")


def find_excess_nesting(text: str, token_pattern: re.Pattern[str], max_depth: int) -> int | None:
    """Return the first line on which the groups `open` and `close` of `token_pattern` nest beyond `max_depth`."""
    depth = 0
    for token in token_pattern.finditer(text):
        if token.lastgroup == "close":
            depth = max(depth - 1, 0)
        elif token.lastgroup == "open":
            depth += 1
            if depth > max_depth:
                return text.count("\n", 0, token.start()) + 1
    return None


def _validate_depth(text: str, token_pattern: re.Pattern[str], max_depth: int, path: Path) -> None:
    if line := find_excess_nesting(text, token_pattern, max_depth):
        raise InputError(path, f"is nested more than {max_depth} levels deep.", line)


def _validate_xml(text: str, path: Path) -> None:
    """Refuse malformed XML, as Oxigraph accepts a truncated document; also deep nesting and other XML formats."""
    parser = expat.ParserCreate(namespace_separator=" ")
    depth = 0

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        # In RDF/XML, an owl:Ontology root has rdf:about.
        if depth == 0 and name in _FOREIGN_ROOTS and not any(key.endswith("# about") for key in attributes):
            raise _create_foreign_syntax_error(path, _FOREIGN_ROOTS[name])
        depth += 1
        if depth > MAX_DOCUMENT_DEPTH:
            raise InputError(path, f"is nested more than {MAX_DOCUMENT_DEPTH} levels deep.", parser.CurrentLineNumber)

    def end_element(_name: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler = start_element
    parser.EndElementHandler = end_element
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(path, f"not whole XML: {expat.ErrorString(error.code)}.", error.lineno) from error
