"""DualTKB's public interface."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, chain, islice, starmap
from pathlib import Path as FilePath
from typing import Any

import kb_data
from kbtools.core.arrow import FloatArray
from kbtools.core.errors import require
from kbtools.core.files import StrPath
from kbtools.dualtkb.calibration import Calibration
from kbtools.dualtkb.extraction import Section, extract_triples
from kbtools.dualtkb.generation import generate_texts
from kbtools.dualtkb.inference import MAX_BEAM
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.path_completion import complete_triples, score_completions
from kbtools.dualtkb.relations import build_relation_request
from kbtools.dualtkb.storage import SerializedModel
from kbtools.dualtkb.tokens import split_line
from kbtools.kb.schema import Schema
from kbtools.language.morphology import lemma_key
from kbtools.language.names import Triple
from kbtools.nn.device import DeviceName, resolve_device
lazy from kbtools.graph.paths import Path
lazy from kbtools.kb.base import KnowledgeBase

type Statement = Path | tuple[str, str, str] | Sequence[Path | tuple[str, str, str]]

_SCHEMA = Schema()


@dataclass
class DualTKB:
    """Translates between sentences and paths.

    >>> model = DualTKB.load()
    >>> print(model.text_to_paths(["Bees make honey."])[0][0])
    bees -CapableOf-> make honey
    >>> model.paths_to_text([("bee", "CapableOf", "make honey")])
    ['A bee can make honey.']
    """

    network: Seq2Seq
    calibration: Calibration = field(default_factory=Calibration)
    name: str = "dualtkb"
    device: DeviceName = "auto"

    @classmethod
    def load(cls, folder: StrPath | None = None, *, device: DeviceName = "auto") -> DualTKB:
        """The model in a directory that `train` wrote, or the shipped one."""
        directory = kb_data.DUALTKB if folder in (None, "default") else FilePath(folder)
        return cls._restore(SerializedModel.read(directory), directory, device)

    @classmethod
    def _restore(cls, serialized: SerializedModel, directory: FilePath, device: DeviceName) -> DualTKB:
        torch_device = resolve_device(device)
        network, calibration = serialized.restore(directory)
        return cls(network.to(torch_device).eval(), calibration, directory.resolve().name, device)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers get the serialized model, and put it on a device of their own."""
        serialized = SerializedModel.from_network(self.network, self.calibration, exact=True)
        return DualTKB._restore, (serialized, FilePath(self.name), self.device)

    def save(self, folder: StrPath) -> None:
        """Write the files that `load` reads."""
        SerializedModel.from_network(self.network, self.calibration).write(FilePath(folder))

    @property
    def relations(self) -> list[str]:
        """The built-in relations, which the model writes unless it is given others."""
        return self.network.vocabulary.relations

    def get_threshold(self, relation: str) -> float:
        """The score from which a triple in `relation` is kept by default."""
        is_input_relation = self.network.has_set_decoder and relation not in self.relations
        return self.calibration.input_threshold if is_input_relation else self.calibration.threshold

    def text_to_paths(
        self,
        sentences: Iterable[str],
        *,
        relations: Iterable[str] | Mapping[str, str] | None = None,
        beam: int = 1,
        n_best: int = 1,
        min_score: float = 0.0,
    ) -> list[list[Path]]:
        """For each sentence, a one-step path for each fact that it states, scored by its probability of being right.

        An item may be a paragraph, whose sentences are each other's context. `relations` are the names to write, or a
        mapping from names to their wordings. With `n_best` above 1, less likely readings follow the best.
        """
        require(not isinstance(sentences, str), "sentences must be a list of strings, got one string.")
        require(1 <= n_best <= MAX_BEAM, f"n_best must be from 1 to {MAX_BEAM}, got {n_best}.")
        sections = [Section(split_line(text)) for text in sentences]
        request = build_relation_request(self.network, relations, device=self.device)
        extractions = iter(extract_triples(self, sections, request, beam=beam, n_best=n_best))
        results = []
        for section in sections:
            scores: dict[Triple, float] = {}
            for triple, features in chain.from_iterable(islice(extractions, len(section.sentences))):
                scores[triple] = max(scores.get(triple, 0), self.calibration.predict_probability(features))
            if self.network.has_set_decoder:
                scores = self._select_readings(scores, n_best)
            results.append([_build_path(triple, score) for triple, score in scores.items() if score >= min_score])
        return results

    def _select_readings(self, scores: Mapping[Triple, float], n_best: int) -> dict[Triple, float]:
        """The triples that reach their threshold, then as many others as `n_best` - 1 more translations would hold."""
        selected = {triple: score for triple, score in scores.items() if score >= self.get_threshold(triple.relation)}
        others = sorted(scores.keys() - selected.keys(), key=lambda triple: (-scores[triple], triple))
        return selected | {triple: scores[triple] for triple in others[: (n_best - 1) * max(1, len(selected))]}

    def paths_to_text(self, paths: Iterable[Statement], *, beam: int = 1) -> list[str]:
        """A text for each path, triple or list of them: one sentence for up to three facts, where that is faithful."""
        return generate_texts(self, list(map(_list_triples, paths)), self._back_translate, beam)

    def _back_translate(self, sentences: list[str]) -> list[list[Triple]]:
        return [[path.triples[0] for path in paths] for paths in self.text_to_paths(sentences)]

    def complete(self, queries: Iterable[tuple[str, str, str]], *, top_k: int = 10) -> list[list[Path]]:
        """Fill the head or tail that is `?`. Scores are the decoder's own probabilities."""
        require(top_k >= 1, f"top_k must be at least 1, got {top_k}.")
        completions = complete_triples(self, _parse_queries(queries), top_k)
        return [list(starmap(_build_path, scores.items())) for scores in completions]

    def score_answers(self, queries: Iterable[tuple[str, str, str]], answers: Sequence[str]) -> FloatArray:
        """[query, answer]: the log-likelihood of the query's triple with that answer as its `?`, given the query.

        It is -inf where the model cannot write the triple: its relation is not built in, or it has a word that is
        neither in the query nor in the model's vocabulary.
        """
        require(not isinstance(answers, str), f"answers must be a sequence of strings, got {answers!r}.")
        return score_completions(self.network, _parse_queries(queries), answers)

    def text_to_graph(self, sentences: Iterable[str], *, min_score: float = 0.0) -> KnowledgeBase:
        """All the sentences' facts as one graph. Phrases that differ only by inflection become one node."""
        triples = [path.triples[0] for paths in self.text_to_paths(sentences, min_score=min_score) for path in paths]
        nodes: dict[str, str] = {}
        return KnowledgeBase.from_triples(
            (nodes.setdefault(lemma_key(head), head), relation, nodes.setdefault(lemma_key(tail), tail))
            for head, relation, tail in triples
        )

    def graph_to_text(self, kb: KnowledgeBase) -> str:
        """Every fact once, two to a sentence where they have the same head."""
        triples_by_head: dict[str, list[Triple]] = {}
        for triple in kb:
            triples_by_head.setdefault(triple.head, []).append(triple)
        groups = (list(group) for triples in triples_by_head.values() for group in batched(triples, 2, strict=False))
        return " ".join(self.paths_to_text(groups))


def _parse_queries(queries: Iterable[tuple[str, str, str]]) -> list[Triple]:
    """Each `?` becomes an empty string."""
    masked = [Triple(*("" if part == "?" else part for part in _list_triples(query)[0])) for query in queries]
    has_one_gap = all(bool(query.head) != bool(query.tail) for query in masked)
    require(has_one_gap, 'Each of queries needs "?" for either its head or its tail.')
    return masked


def _build_path(triple: Triple, score: float) -> Path:
    return Path((triple.head, triple.tail), (triple.relation,), (True,), score)


def _list_triples(statement: Statement) -> list[Triple]:
    if isinstance(statement, Path):
        return [triple for step in statement.triples for triple in _list_triples(step)]
    require(not isinstance(statement, str), f"Expected a path or a (head, relation, tail) triple, got {statement!r}.")
    match statement:
        case (str(head), str(relation), str(tail)):
            return [Triple(head, _SCHEMA.canonical(relation), tail)]
    return [triple for part in statement for triple in _list_triples(part)]
