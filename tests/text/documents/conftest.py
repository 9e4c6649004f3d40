"""Writers that render one document in each format. A document is a list of (kind, content) pairs."""

import io
import textwrap
import zipfile
from html import escape

import pytest

CHARACTER_WIDTH = 0.6  # Of Courier, in ems.


def render_text(document, width=72):
    parts = []
    for kind, content in document:
        if kind == "list":
            items = (textwrap.fill(item, width, initial_indent="- ", subsequent_indent="  ") for item in content)
            parts.append("\n".join(items))
        elif kind == "table":
            rows = [content[0], ["---"] * len(content[0]), *content[1:]]
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        else:
            parts.append(textwrap.fill(content, width))
    return "\n\n".join(parts) + "\n"


def render_markdown(document):
    return render_text([(kind, f"## {content}" if kind == "heading" else content) for kind, content in document], 80)


def render_html(document):
    parts = ['<!DOCTYPE html><title>Guide</title><nav><a href="/">Home</a></nav>']
    for kind, content in document:
        if kind == "list":
            parts.append("<ul>" + "".join(f"<li>{escape(item)}" for item in content) + "</ul>")
        elif kind == "table":
            rows = ("<tr>" + "".join(f"<td>{escape(cell)}" for cell in row) for row in content)
            parts.append(f"<table>{''.join(rows)}</table>")
        else:
            tag = "h2" if kind == "heading" else "p"
            parts.append(f"<{tag}>{textwrap.fill(escape(content), 60, break_on_hyphens=False)}</{tag}>")
    return "\n".join([*parts, "<footer>All rights reserved.</footer>"])


def render_docx(document):
    def format_paragraph(text, style="Normal"):
        return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{escape(text)}</w:t></w:r></w:p>'

    parts = []
    for kind, content in document:
        if kind == "list":
            parts += (format_paragraph(f"• {item}") for item in content)
        elif kind == "table":
            rows = ("".join(f"<w:tc>{format_paragraph(cell)}</w:tc>" for cell in row) for row in content)
            parts.append("<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>")
        else:
            parts.append(format_paragraph(content, "Heading1" if kind == "heading" else "Normal"))
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f"<w:document {namespace}><w:body>{''.join(parts)}</w:body></w:document>")
    return buffer.getvalue()


def build_pdf(pages):
    """Each page is a list of (x, y from the top, text, font size). A size over 10 is bold."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]
    objects += (
        b"<</Type/Font/Subtype/Type1/BaseFont/%s/Encoding/WinAnsiEncoding>>" % name
        for name in (b"Courier", b"Courier-Bold")
    )
    for page in pages:
        content = "\n".join(
            f"BT /F{int(size > 10)} {size} Tf {x} {800 - y} Td <{text.encode('cp1252').hex()}> Tj ET"
            for x, y, text, size in page
        ).encode()
        objects.append(b"<</Length %d>>stream\n%s\nendstream" % (len(content), content))
        resources = b"/Resources<</Font<</F0 3 0 R/F1 4 0 R>>>>"
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]%s/Contents %d 0 R>>" % (resources, len(objects))
        )
    references = b" ".join(b"%d 0 R" % (6 + 2 * index) for index in range(len(pages)))
    objects[1] = b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(pages), references)
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF\n"  # PDFium rebuilds the cross-reference table.


def render_pdf(document, column_count=1, lines_per_column=12):
    """Short pages with a running header and a page number, so that many sentences cross a break."""
    width = 80 // column_count - 2
    lines = []
    for kind, content in document:
        if kind == "list":
            for item in content:
                wrapped = textwrap.wrap(item, width - 2)
                lines += ([(0, f"• {wrapped[0]}", 10)], *([(2, line, 10)] for line in wrapped[1:]))
        elif kind == "table":
            step = width // len(content[0])
            lines += ([(index * step, cell, 10) for index, cell in enumerate(row) if cell] for row in content)
        else:
            lines += ([(0, line, 12 if kind == "heading" else 10)] for line in textwrap.wrap(content, width))
        lines.append([])
    pages = []
    for index, line in enumerate(lines):
        column_index, row_index = divmod(index, lines_per_column)
        if not row_index and not column_index % column_count:
            pages.append([(60, 40, "A Field Guide", 9), (290, 770, str(len(pages) + 1), 9)])
        left = 60 + 250 * (column_index % column_count)
        pages[-1] += ((left + 10 * CHARACTER_WIDTH * x, 200 + 12 * row_index, text, size) for x, text, size in line)
    return build_pdf(pages)


@pytest.fixture(scope="session")
def renderers():
    return {".txt": render_text, ".md": render_markdown, ".html": render_html, ".docx": render_docx, ".pdf": render_pdf}


@pytest.fixture(name="build_pdf")
def provide_pdf_builder():
    return build_pdf
