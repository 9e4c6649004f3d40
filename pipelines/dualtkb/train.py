"""Train the shipped model in two stages, and interpolate their weights into runs/model.

python -m pipelines.dualtkb.train
"""

import logging
from pathlib import Path
from typing import Any

import torch

import kbtools
from kbtools import Recipe

RECIPE = Path(__file__).with_name("recipe.toml")
RUNS_DIRECTORY = Path(__file__).parents[2] / "runs"
SECOND_STAGE: dict[str, Any] = {
    "init": RUNS_DIRECTORY / "stage1",
    "seed": 1,
    "steps": 1600,
    "check_every": 1600,
    "passage_batch_size": 192,
    "batch_size": 128,
    "small_batch_size": 96,
    "encoder_learning_rate": 3e-4,
}
FIRST_STAGE_SHARE = 0.3  # The first stage generalizes better to relations that it has not seen.


def main() -> None:
    recipe = Recipe.read(RECIPE)
    first_parameters = kbtools.train(RUNS_DIRECTORY / "stage1", recipe).network.get_trainable_parameters()
    settings = recipe.model_dump(exclude_unset=True, exclude={"model"}) | SECOND_STAGE
    model = kbtools.train(RUNS_DIRECTORY / "stage2", **settings)
    with torch.no_grad():
        for name, parameter in model.network.get_trainable_parameters().items():
            parameter.lerp_(first_parameters[name], FIRST_STAGE_SHARE)
    model.save(RUNS_DIRECTORY / "model")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    main()
