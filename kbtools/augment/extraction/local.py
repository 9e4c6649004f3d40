"""Candidates from DualTKB."""

from collections.abc import Sequence

from kbtools.augment.candidates import Candidate, CandidateSource
from kbtools.augment.extraction.relation_mapping import map_to_relations
from kbtools.augment.extraction.sections import build_candidate, group_sections
from kbtools.augment.extraction.target_relations import sample_examples, select_relations
from kbtools.core.accounting import format_examples, report_omitted
from kbtools.dualtkb.extraction import Section, extract_triples
from kbtools.dualtkb.model import DualTKB
from kbtools.dualtkb.relations import RelationRequest, build_relation_request
from kbtools.dualtkb.truecasing import restore_initial_capital
from kbtools.kb.base import KnowledgeBase
from kbtools.nn.deberta import DEBERTA
from kbtools.nn.pretrained import load_tokenizer
from kbtools.text.documents import Sentence

MIN_REVIEW_SCORE = 0.25  # A set decoder proposes many unlikely triples, which are not worth reviewing.


def extract_candidates(
    kb: KnowledgeBase, sentences: Sequence[Sentence], model: DualTKB, relations: Sequence[str] | None = None
) -> list[Candidate]:
    """Return the triples that `model` extracts from `sentences`, in `relations` or those of `kb`."""
    wordings = select_relations(kb, model.relations, relations)
    if model.network.has_set_decoder:
        request = build_relation_request(model.network, wordings, examples=sample_examples(kb), device=model.device)
        return _extract(model, sentences, request, MIN_REVIEW_SCORE)

    # A sequence decoder takes no input relations, so its built-in ones are mapped to those of the KB or the request.
    tokenizer = load_tokenizer(DEBERTA)
    candidates = [
        candidate._replace(triple=restore_initial_capital(candidate.triple, candidate.sentence, tokenizer))
        for candidate in _extract(model, sentences, RelationRequest(model.relations), min_score=0)
    ]
    candidates = map_to_relations(kb, candidates, select_relations(kb, [], relations))
    omitted = [candidate.triple.relation for candidate in candidates if candidate.triple.relation not in wordings]
    reason = f"in none of the relations to extract ({format_examples(dict.fromkeys(omitted))})"
    report_omitted("the text", len(omitted), "triple", reason)
    return [candidate for candidate in candidates if candidate.triple.relation in wordings]


def _extract(
    model: DualTKB, sentences: Sequence[Sentence], request: RelationRequest, min_score: float
) -> list[Candidate]:
    sections = [Section([sentence.text for sentence in group], group[0].heading) for group in group_sections(sentences)]
    return [
        build_candidate(triple, sentence, model.name, CandidateSource.TEXT, score)
        for sentence, extractions in zip(sentences, extract_triples(model, sections, request), strict=True)
        for triple, features in extractions
        if (score := model.calibration.predict_probability(features)) >= min_score
    ]
