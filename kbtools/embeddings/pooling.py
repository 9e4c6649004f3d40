"""How an encoder's hidden states become one vector, as its sentence-transformers configuration says."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from kbtools.core.accounting import report_warning
from kbtools.core.cache import load_or_build
from kbtools.core.errors import require
from kbtools.nn.encoders import DEFAULT_ENCODER
from kbtools.nn.pretrained import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    DownloadError,
    fetch_model_file,
    find_model_directory,
    find_model_file,
    load_weights,
    read_model_json,
)

# The encoders that kbtools itself uses. Their configuration need not be downloaded.
MEAN_POOLED_ENCODERS = (DEFAULT_ENCODER, "sentence-transformers/all-mpnet-base-v2")
MODE_BY_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
ACTIVATIONS = {"Identity": nn.Identity, "Tanh": nn.Tanh, "ReLU": nn.ReLU, "GELU": nn.GELU}
_E5_NAME = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2)?")  # Only their model cards give their prompt.


@dataclass(frozen=True)
class PoolingConfig:
    """The default suits an encoder that has no configuration."""

    modes: list[str] = field(default_factory=lambda: ["mean"])  # Their vectors are concatenated.
    prompt: str = ""
    pools_prompt: bool = True
    dense_directories: list[str] = field(default_factory=list)


def load_pooling_config(model: str) -> PoolingConfig:
    if find_model_directory(model):
        return _read_pooling_config(model)
    if model in MEAN_POOLED_ENCODERS:
        return PoolingConfig()
    try:
        # The result is cached, as the hub's cache doesn't always record that a file is absent.
        return load_or_build(
            "pooling",
            str(fetch_model_file(model, CONFIG_FILE)),
            lambda: _read_pooling_config(model),
            lambda config: json.dumps(asdict(config)).encode(),
            lambda data: PoolingConfig(**json.loads(data)),
        )
    except DownloadError:
        report_warning(model, "its pooling configuration can't be downloaded, so mean pooling is used")
        return PoolingConfig()


def _read_pooling_config(model: str) -> PoolingConfig:
    modes: list[str] = []
    pools_prompt = True
    dense_directories = []
    for module in _read_optional_json(model, "modules.json") or ():
        module_type = module["type"].rpartition(".")[2]
        is_supported = module_type in ("Transformer", "Pooling", "Dense", "Normalize")
        require(is_supported, f'The encoder "{model}" has a module of type {module_type}, which is not supported.')
        if module_type == "Dense":
            dense_directories.append(module["path"])
        elif module_type == "Pooling":
            config = read_model_json(fetch_model_file(model, f"{module['path']}/{CONFIG_FILE}"))
            named = config.get("pooling_mode") or [mode for flag, mode in MODE_BY_FLAG.items() if config.get(flag)]
            modes = [named] if isinstance(named, str) else named
            pools_prompt = config.get("include_prompt", True)
    require(set(modes) <= set(MODE_BY_FLAG.values()), f'The encoder "{model}" has an unknown pooling mode: {modes}.')
    return PoolingConfig(modes or ["mean"], _read_prompt(model), pools_prompt, dense_directories)


def _read_prompt(model: str) -> str:
    """The default prompt. Failing that, the query prompt of a model that has one for documents too."""
    config = _read_optional_json(model, "config_sentence_transformers.json") or {}
    prompts = config.get("prompts") or {}
    if name := config.get("default_prompt_name"):
        return prompts[name]
    if prompts.get("document") or prompts.get("passage"):
        return prompts.get("query", "")
    return "query: " if _E5_NAME.fullmatch(Path(model).name) else ""


def _read_optional_json(model: str, name: str) -> Any:
    file = find_model_file(model, name)
    return read_model_json(file) if file else None


class Pooler(nn.Module):
    """Maps unpadded hidden states [batch, length, hidden] to vectors [batch, output]."""

    def __init__(self, model: str, config: PoolingConfig, hidden_size: int, prompt_length: int) -> None:
        super().__init__()
        self.modes = config.modes
        self.skipped_count = 0 if config.pools_prompt else prompt_length
        self.output_size = hidden_size * len(config.modes)
        self.dense = nn.Sequential()
        for directory in config.dense_directories:
            weights = load_weights(model, {r"^linear\.": ""}, f"{directory}/{WEIGHTS_FILE}")
            self.output_size, input_size = weights["weight"].shape
            linear = nn.Linear(input_size, self.output_size, bias="bias" in weights, device="meta")
            linear.load_state_dict(weights, assign=True)
            activation = read_model_json(fetch_model_file(model, f"{directory}/{CONFIG_FILE}"))["activation_function"]
            self.dense.extend([linear, ACTIVATIONS[activation.rpartition(".")[2]]()])

    def forward(self, hidden_states: Tensor) -> Tensor:
        return self.dense(torch.cat([self._pool(hidden_states, mode) for mode in self.modes], 1))

    def _pool(self, hidden_states: Tensor, mode: str) -> Tensor:
        start = min(self.skipped_count, hidden_states.size(1) - 1)
        states = hidden_states[:, start:]
        match mode:
            case "cls":
                return hidden_states[:, 0]
            case "lasttoken":
                return states[:, -1]
            case "max":
                return states.amax(1)
            case "mean_sqrt_len_tokens":
                return states.sum(1) / states.size(1) ** 0.5
            case "weightedmean":
                positions = torch.arange(start + 1, hidden_states.size(1) + 1, device=states.device)
                return (states * positions[:, None]).sum(1) / positions.sum()
        return states.mean(1)
