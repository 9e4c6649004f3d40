"""Reading PDF files, which hold positioned glyphs from which paragraphs, headings and tables must be inferred."""

from kbtools.text.documents.pdf.reader import read_pdf

__all__ = ["read_pdf"]
