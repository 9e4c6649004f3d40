"""The similarity of generated sentences to references, in percent."""

from collections.abc import Sequence
from itertools import zip_longest
from statistics import fmean

from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import BLEU
from torch import Tensor


def compute_bleu(hypotheses: Sequence[str], references: Sequence[Sequence[str]], max_order: int) -> float:
    """Return case-insensitive corpus BLEU. `references` has one or more sentences for each hypothesis."""
    # sacrebleu takes the transpose, with None where a hypothesis has fewer references.
    streams = list(zip_longest(*references))
    return BLEU(lowercase=True, max_ngram_order=max_order).corpus_score(hypotheses, streams).score


def compute_rouge_l(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    scorer = RougeScorer(["rougeL"])
    pairs = zip(references, hypotheses, strict=True)
    return 100 * fmean(scorer.score(reference, hypothesis)["rougeL"].fmeasure for reference, hypothesis in pairs)


def compute_bert_score(hypotheses: Sequence[Tensor], references: Sequence[Tensor]) -> float:
    """Return BERTScore's F1, without IDF weights or rescaling, from each sentence's unit vectors [token, size]."""

    def compute_f1(hypothesis: Tensor, reference: Tensor) -> float:
        if not (len(hypothesis) and len(reference)):
            return 0
        cosines = hypothesis @ reference.T
        precision = cosines.amax(1).mean()
        recall = cosines.amax(0).mean()
        return float(2 * precision * recall / (precision + recall))

    return 100 * fmean(map(compute_f1, hypotheses, references, strict=True))
