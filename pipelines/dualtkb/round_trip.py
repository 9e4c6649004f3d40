"""How many triples keep their words as a sentence, and come back from it.

python -m pipelines.dualtkb.round_trip TRIPLES [--model MODEL]
"""

import re
from collections import Counter
from pathlib import Path

import typer

import kbtools
from kbtools import agree, lemma_key


def main(file: Path, model: Path | None = None, show: int = 0) -> None:
    """`show` is how many failures to print."""
    translator = kbtools.DualTKB.load(model)
    triples = list(kbtools.load(file))
    sentences = translator.paths_to_text(triples)
    counts = Counter[str]()
    for triple, sentence, paths in zip(triples, sentences, translator.text_to_paths(sentences), strict=True):
        outcomes = {
            "keep every word": collect_lemmas(f"{triple.head} {triple.tail}") <= collect_lemmas(sentence),
            "return word for word": any(agree(path.triples[0], triple, 1) for path in paths),
            "return in agreement": any(agree(path.triples[0], triple) for path in paths),
        }
        counts.update(outcomes)
        if show and not (outcomes["keep every word"] and outcomes["return in agreement"]):
            print(" | ".join(triple), sentence, *paths, sep="\n    ")
            show -= 1
    for outcome, count in counts.items():
        print(f"{count / len(triples):.1%} of {len(triples):,} triples {outcome}.")


def collect_lemmas(text: str) -> set[str]:
    return set(lemma_key(re.sub(r"\W", " ", text)).split()) - {"a", "an", "the"}


if __name__ == "__main__":
    typer.run(main)
