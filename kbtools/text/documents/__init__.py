"""Reading documents: each format's reader yields blocks of plain text, which are split into sentences."""

from kbtools.text.documents.reader import read_sentences, sentences_in
from kbtools.text.documents.sentence import Sentence

__all__ = ["Sentence", "read_sentences", "sentences_in"]
