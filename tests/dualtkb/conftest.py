from itertools import product
from random import Random
from typing import NamedTuple

import pytest

from kbtools import Triple

ANIMALS = ["ant", "bat", "cow", "dog", "eel", "fox", "gnu", "hen"]
FOODS = ["fig", "ham", "jam", "nut", "oat", "pea", "pie", "rye"]
LOCATIONS = ["bay", "bog", "den", "dam", "fen", "hut", "pit", "sea"]


class ToyDataset(NamedTuple):
    directory: object
    test: list
    settings: dict


@pytest.fixture(scope="session")
def toy_dataset(tmp_path_factory):
    """A toy language whose relations share no word with its sentences, and settings for a tiny model."""
    pairs = [(f"The {a} eats {b}.", Triple(a, "Consumes", b)) for a, b in product(ANIMALS, FOODS)]
    pairs += [(f"One {a} lives near {b}.", Triple(a, "AtLocation", b)) for a, b in product(ANIMALS, LOCATIONS)]
    Random(0).shuffle(pairs)
    test = pairs[:20]
    train = pairs[20:]
    directory = tmp_path_factory.mktemp("toy")
    rows = [("sentence", *Triple._fields), *((sentence, *triple) for sentence, triple in train)]
    (directory / "pairs.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    # The unpaired halves share no fact.
    (directory / "text.txt").write_text("".join(f"{sentence}\n" for sentence, _ in train[::2]))
    (directory / "kb.tsv").write_text("".join("\t".join(triple) + "\n" for _, triple in train[1::2]))
    model = {"encoder": "transformer", "width": 32, "layers": 1}
    return ToyDataset(directory, test, {"model": model, "learning_rate": 5e-3, "batch_size": 16, "max_hops": 1})
