"""The method's study at a size that fits a small CPU: architectures, losses and the share of supervision.

python -m pipelines.dualtkb.study DATA

It writes docs/study.tsv and docs/images/study.png. Runs are kept in runs/study, so it can be resumed.
"""

from pathlib import Path
from random import Random
from typing import Any

import pandas as pd
import typer
from matplotlib.figure import Figure

import kbtools

ROOT = Path(__file__).parents[2]
SMALL_MODEL = {
    "encoder": "transformer",
    "decoder": "transformer",
    "width": 64,
    "layers": 2,
    "words": 1000,
    "dropout": 0,
}
COMMON_SETTINGS: dict[str, Any] = {
    "batch_size": 16,
    "small_batch_size": 16,
    "learning_rate": 3e-3,
    "check_every": 10_000,
}
RUNS: dict[str, dict[str, Any]] = {
    "REC + BT + SUP": {},
    "REC": {"losses": {"bt": 0, "sup": 0}},
    "REC + BT": {"supervision": 0},
    "REC + SUP": {"losses": {"bt": 0}},
    "0.2% of pairs": {"supervision": 0.002},
    "2% of pairs": {"supervision": 0.02},
    "20% of pairs": {"supervision": 0.2},
    "GRU-GRU": {"model": SMALL_MODEL | {"encoder": "gru", "decoder": "gru"}},
    "MiniLM-GRU": {
        "model": SMALL_MODEL
        | {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "decoder": "gru", "frozen_layers": 6}
    },
}
SUPERVISION = {
    "0": "REC + BT",
    "0.2": "0.2% of pairs",
    "2": "2% of pairs",
    "20": "20% of pairs",
    "100": "REC + BT + SUP",
}


def main(data: Path, steps: int = 400, pair_count: int = 10_000) -> None:
    directory = ROOT / "runs" / "study"
    directory.mkdir(parents=True, exist_ok=True)
    header, *rows = (data / "pairs/train.tsv").read_text(encoding="utf-8").splitlines()
    (directory / "pairs.tsv").write_text("\n".join([header, *Random(0).sample(rows, pair_count)]), encoding="utf-8")
    test = kbtools.read_sentence_pairs(data / "pairs/test.tsv")[::4]
    results = {}
    for name, settings in RUNS.items():
        run = directory / name
        if not (run / "curves.png").exists():
            kbtools.train(
                run,
                kbtools.Recipe.model_validate(
                    COMMON_SETTINGS
                    | {"pairs": directory / "pairs.tsv", "model": SMALL_MODEL, "steps": steps}
                    | settings
                ),
            )
        results[name] = kbtools.evaluate_translation(kbtools.DualTKB.load(run), test)
        print(name, results[name])
    table = pd.DataFrame(results).T
    table.to_csv(ROOT / "docs/study.tsv", sep="\t", index_label="run")
    plot_results(table).savefig(ROOT / "docs/images/study.png", dpi=90)


def plot_results(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    scores = table[["f1", "bleu_2"]].set_axis(["text to path: F1", "path to text: BLEU-2"], axis=1)
    panels = {
        "Architecture": {"GRU-GRU": "GRU-GRU", "Transformers": "REC + BT + SUP", "MiniLM-GRU": "MiniLM-GRU"},
        "Losses": {"REC": "REC", "+ BT": "REC + BT", "+ SUP": "REC + SUP", "all three": "REC + BT + SUP"},
        "Share of pairs used (%)": SUPERVISION,
    }
    for axes, (title, runs) in zip(figure.subplots(1, 3, sharey=True), panels.items(), strict=True):
        scores.loc[list(runs.values())].set_axis(list(runs)).plot.bar(
            ax=axes, title=title, rot=0, legend=False, ylim=(0, 100)
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


if __name__ == "__main__":
    typer.run(main)
