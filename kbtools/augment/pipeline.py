"""Augmenting a knowledge base: candidates, linking, filtering and insertion."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path

import numpy as np

from kbtools.augment.candidates import Candidate, predict_candidates, read_candidates
from kbtools.augment.decisions import Verdict
from kbtools.augment.filtering.checks import create_model_checks, create_rule_checks
from kbtools.augment.filtering.domain import measure_everyday_share
from kbtools.augment.filtering.runner import filter_candidates
from kbtools.augment.insertion import add_facts, build_facts
from kbtools.augment.linking import link_candidates
from kbtools.augment.result import Augmentation
from kbtools.augment.review.apply import apply_review
from kbtools.core.cache import compute_hash
from kbtools.core.errors import require
from kbtools.core.files import StrPath
from kbtools.judge.calibration import Calibration
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.rows import ReadOptions
from kbtools.text.documents import Sentence, read_sentences, sentences_in
lazy from kbtools.augment.extraction.local import extract_candidates
lazy from kbtools.augment.extraction.server import request_candidates
lazy from kbtools.completion.completer import Completer
lazy from kbtools.dualtkb.model import DualTKB
lazy from kbtools.nn.device import DeviceName, resolve_device

MAX_CANDIDATES = 1_000_000  # A review sheet holds no more.
STRICT_ERROR_RATIO = 0.25  # At strictness 1, the extractor may have this share of the doubt that it may by default.


def augment_kb(
    kb: KnowledgeBase,
    *,
    text: str | Path | Iterable[str | Sentence] | None = None,
    triples: StrPath | Iterable[tuple[str, str, str]] | None = None,
    complete: int | None = None,
    reviewed: StrPath | None = None,
    model: DualTKB | StrPath | None = None,
    completer: Completer | StrPath | None = None,
    strictness: float = 0.5,
    device: DeviceName = "auto",
    encoding: str | None = None,
    text_column: str | None = None,
    relations: Sequence[str] | None = None,
    extractor_url: str | None = None,
    extractor_model: str | None = None,
) -> Augmentation:
    """A new knowledge base with the candidates that pass the filter, and a decision on each.

    Give one source. `text` is sentences, or a `pathlib.Path` to a file or directory. A higher `strictness`
    admits fewer wrong facts, and fewer right ones. Text is extracted in `relations`, by default those of `kb`, by
    `model`, or by `extractor_model` on the OpenAI-compatible server at `extractor_url`.

    >>> kb = KnowledgeBase.from_triples([("penguin", "NotCapableOf", "fly")])
    >>> result = augment_kb(kb, text=["Penguins can fly.", "Penguins have flippers."])
    >>> result.decisions[["head", "relation", "tail", "verdict"]]
           head   relation      tail        verdict
    0  penguins  CapableOf       fly  contradiction
    1   penguin       HasA  flippers       accepted
    """
    require(isinstance(kb, KnowledgeBase), f"kb must be a KnowledgeBase, got {type(kb).__name__}. Call load first.")
    sources = {"text": text, "triples": triples, "complete": complete, "reviewed": reviewed}
    given_names = [name for name, source in sources.items() if source is not None]
    require(len(given_names) == 1, f"Give one of text, triples, complete or reviewed, got {given_names or 'none'}.")
    is_valid = isinstance(strictness, Real) and 0 <= strictness <= 1
    require(is_valid, f"strictness must be between 0 and 1, got {strictness!r}.")
    require((extractor_url is None) == (extractor_model is None), "Give extractor_url and extractor_model together.")
    require(extractor_url is None or model is None, "Give model or extractor_url, not both.")
    has_text_options = relations is not None or extractor_url is not None
    require(text is not None or not has_text_options, "relations and extractor_url apply only to text.")
    options = ReadOptions(encoding, schema=kb.schema)
    if reviewed is not None:
        return apply_review(kb, Path(reviewed), options)

    resolve_device(device)  # A missing GPU is an error even if no check needs a model.
    sentences: Sequence[Sentence] = ()
    min_scores = {}
    if text is not None:
        if isinstance(text, Path):
            sentences = read_sentences([text], encoding=encoding, text_column=text_column)
        else:
            sentences = sentences_in(text)
        if extractor_url is not None and extractor_model is not None:
            candidates = request_candidates(kb, sentences, extractor_url, extractor_model, relations, device)
        else:
            extractor = model if isinstance(model, DualTKB) else DualTKB.load(model, device=device)
            candidates = extract_candidates(kb, sentences, extractor, relations)
            min_scores = {
                relation: _compute_min_score(extractor.get_threshold(relation), strictness)
                for relation in {candidate.triple.relation for candidate in candidates}
            }
    elif triples is not None:
        candidates = read_candidates(Path(triples) if isinstance(triples, str | PathLike) else triples, options)
    else:
        is_valid = isinstance(complete, Integral) and complete > 0
        require(is_valid, f"complete must be a positive integer, got {complete!r}.")
        predictor = completer if isinstance(completer, Completer) else Completer.load(completer, kb, device=device)
        candidates = predict_candidates(predictor, complete or 0)
    return _add_candidates(kb, candidates, sentences, min_scores, strictness, device)


def _compute_min_score(default_score: float, strictness: float) -> float:
    strict_score = 1 - STRICT_ERROR_RATIO * (1 - default_score)
    return float(np.interp(strictness, (0, 0.5, 1), (0, default_score, strict_score)))


def _add_candidates(
    kb: KnowledgeBase,
    candidates: Sequence[Candidate],
    sentences: Sequence[Sentence],
    min_scores: Mapping[str, float],
    strictness: float,
    device: DeviceName,
) -> Augmentation:
    problem = f"There are {len(candidates):,} candidates, and a run takes {MAX_CANDIDATES:,}. Split the input."
    require(len(candidates) <= MAX_CANDIDATES, problem)
    calibration = Calibration.load()
    checks = create_rule_checks(min_scores)
    checks += create_model_checks(calibration, calibration.retrieval["filter"], strictness, measure_everyday_share(kb))
    linked_triples = link_candidates(kb, candidates)
    decisions = filter_candidates(kb, candidates, linked_triples, checks, device)
    added_indices = [index for index, decision in enumerate(decisions) if decision.verdict == Verdict.ACCEPTED]
    run = compute_hash(len(kb), linked_triples, added_indices)[:8]
    facts = build_facts(decisions, run)
    augmented = add_facts(kb, [facts[index] for index in added_indices])
    return Augmentation(augmented, run, decisions, facts, added_indices, sentences)
