"""The relations that a model is asked to write: built-in ones, and input relations that it knows only by wording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from kbtools.core.errors import require
from kbtools.dualtkb.network import Seq2Seq
from kbtools.embeddings.embedder import Embedder
from kbtools.kb.schema import Schema
from kbtools.language.names import Triple
from kbtools.nn.device import DeviceName

MAX_INPUT_RELATIONS = 12  # In one source; training has no more.
MAX_RELATIONS_PER_WINDOW = 3 * MAX_INPUT_RELATIONS
RETRIEVAL_EXAMPLE_COUNT = 3


@dataclass(frozen=True)
class RelationRequest:
    built_in: Sequence[str]
    wordings: Mapping[str, str] = field(default_factory=dict)  # Of input relations, by name.
    examples: Mapping[str, Sequence[Triple]] = field(default_factory=dict)
    device: DeviceName = "auto"

    def retrieve(self, windows: Sequence[Sequence[str]]) -> list[list[str]]:
        """For each window of sentences, a bounded number of input relations, so that time doesn't grow with the total.

        A relation is ranked by the cosine of a sentence with its wording and with its closest example.
        """
        names = list(self.wordings)
        if len(names) <= MAX_RELATIONS_PER_WINDOW or not windows:
            return [names] * len(windows)
        embedder = Embedder.shared(self.device)
        examples = [
            [f"{head} {wording} {tail}" for head, _, tail in self.examples.get(name, ())[:RETRIEVAL_EXAMPLE_COUNT]]
            or [wording]
            for name, wording in self.wordings.items()
        ]
        example_starts = np.cumsum([0, *map(len, examples[:-1])])
        example_vectors = embedder.embed(list(chain(*examples)))
        wording_vectors = embedder.embed(list(self.wordings.values()))
        sentence_vectors = iter(embedder.embed(list(chain(*windows))))
        results = []
        for sentences in windows:
            vectors = np.array(list(islice(sentence_vectors, len(sentences))))
            scores = vectors @ wording_vectors.T + np.maximum.reduceat(
                vectors @ example_vectors.T, example_starts, axis=1
            )
            # Centering gives each sentence of the window an equal claim.
            best_scores = (scores - scores.mean(axis=1, keepdims=True)).max(axis=0)
            results.append([names[index] for index in sorted(np.argsort(-best_scores)[:MAX_RELATIONS_PER_WINDOW])])
        return results


def build_relation_request(
    network: Seq2Seq,
    relations: Iterable[str] | Mapping[str, str] | None,
    *,
    examples: Mapping[str, Sequence[Triple]] | None = None,
    device: DeviceName = "auto",
) -> RelationRequest:
    """`relations` are names, or names with their wordings; None is all that `network` has built in."""
    known = network.vocabulary.relations
    if relations is None:
        return RelationRequest(known)
    require(not isinstance(relations, str), f"relations must be a list of names, got the string {relations!r}.")
    if not isinstance(relations, Mapping):
        schema = Schema()
        relations = {name: schema.wording(name) for name in map(schema.canonical, relations)}
    require(relations, "relations is empty. Name at least one, or leave it out.")
    wordings = {name: wording for name, wording in relations.items() if name not in known}
    for name, wording in wordings.items():
        require(wording.strip(), f"The relation {name!r} has no wording.")
        require(
            network.has_set_decoder,
            f"This model cannot write the relation {name!r}. It writes only {', '.join(known)}.",
        )
    return RelationRequest([name for name in relations if name in known], wordings, examples or {}, device)
