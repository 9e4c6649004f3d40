"""Fine-tune the shipped model on WebNLG's training set, and score both directions on its dev set.

python -m pipelines.webnlg.fine_tune DATA/webnlg runs/webnlg

The directory holds `train.tsv.gz` and `dev.tsv.gz`, as pairs. The checkpoint is selected on training pairs that are
held out, never on dev. WebNLG's license is non-commercial, so the result must not be shipped.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import typer

import kbtools
from kbtools import DualTKB, Pair
from kbtools.cli import options
from kbtools.cli.printing import print_metrics
from kbtools.dualtkb.evaluation import compute_multi_reference_bleu, predict_triples
from kbtools.dualtkb.inference import decode_sequences
from kbtools.dualtkb.tokens import MAX_WORDS, Language, detokenize_sentence, expand_relation_tokens, tokenize_path
from kbtools.metrics.triples import compute_strict_triple_f1

RECIPE_PATH = Path(__file__).with_name("recipe.toml")
BEAM = 4


def decode_texts(model: DualTKB, pairs: Sequence[Pair]) -> list[str]:
    """The decoder's own text for all of a pair's triples, without the checks and fallbacks of `paths_to_text`."""
    inputs = [expand_relation_tokens(tokenize_path(pair.triples))[:MAX_WORDS] for pair in pairs]
    return [detokenize_sentence(best.body) for best, *_ in decode_sequences(model, inputs, Language.TEXT, BEAM)]


def evaluate_model(model: DualTKB, pairs: Sequence[Pair]) -> dict[str, float]:
    strict_metrics = compute_strict_triple_f1(predict_triples(model, pairs), [pair.triples for pair in pairs])
    metrics = {f"strict_{name}": value for name, value in strict_metrics.items()}
    metrics["bleu_4"] = compute_multi_reference_bleu(pairs, model.paths_to_text([pair.triples for pair in pairs]))
    metrics["decoder_bleu_4"] = compute_multi_reference_bleu(pairs, decode_texts(model, pairs))
    return {name: round(value, 2) for name, value in metrics.items()}


def main(
    data: Path, output: Path, minutes: float | None = None, steps: int | None = None, device: options.Device = "auto"
) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kbtools").setLevel(logging.INFO)
    dev_pairs = kbtools.read_sentence_pairs(data / "dev.tsv.gz")
    model = kbtools.train(output, RECIPE_PATH, pairs=data / "train.tsv.gz", minutes=minutes, steps=steps, device=device)
    print_metrics(evaluate_model(model, dev_pairs), as_json=False)


if __name__ == "__main__":
    typer.run(main)
