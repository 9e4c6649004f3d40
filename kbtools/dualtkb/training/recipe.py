"""The settings of a training run."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
)

from kbtools.core.errors import InputError
from kbtools.core.files import StrPath, read_text
from kbtools.dualtkb.network import Architecture


def _resolve_path(name: str, info: ValidationInfo) -> str:
    return name if name in ("sample", "default") else str(Path(info.context or ".", name).resolve())


def _resolve_encoder(architecture: Architecture, info: ValidationInfo) -> Architecture:
    """A directory is stored as an absolute path, so that the model loads from any working directory."""
    directory = Path(info.context or ".", architecture.encoder)
    is_path = architecture.encoder.startswith(".") or (architecture.is_pretrained and directory.is_dir())
    return replace(architecture, encoder=str(directory.resolve())) if is_path else architecture


type Direction = Literal["path", "text", "both"]  # What pairs teach a model to write.
type File = Annotated[str, BeforeValidator(str), AfterValidator(_resolve_path)]


class Settings(BaseModel, extra="forbid"):
    pass


class DataFile(Settings):
    file: File
    repeat: PositiveFloat = 1  # How often an epoch draws each example.


class PairFile(DataFile):
    to: Direction = "both"


def _expand_file_list(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return [{"file": item} if isinstance(item, str | Path) else item for item in items]


class LossWeights(Settings):
    """Zero switches a loss off."""

    rec: NonNegativeFloat = 1
    bt: NonNegativeFloat = 1
    sup: NonNegativeFloat = 1


class Recipe(Settings):
    """The settings of a training run, which docs/training.md lists."""

    kb: File | None = None
    text: File | None = None
    pairs: Annotated[list[PairFile], BeforeValidator(_expand_file_list)] = Field(default_factory=list)
    passages: Annotated[list[DataFile], BeforeValidator(_expand_file_list)] = Field(default_factory=list)
    valid: File | None = None  # Pairs to choose and calibrate by; otherwise some are set aside.
    hold_out: list[File] = Field(default_factory=list)  # Triples whose node pairs no sampled path may join.
    encoding: str | None = None  # Of all these files.
    weak: bool = False  # Also make pairs by aligning the text with the knowledge base.
    supervision: Annotated[float, Field(ge=0, le=1)] = 1  # The share of the pairs that is used as pairs.
    sampled_paths: PositiveInt = 100_000
    max_hops: Annotated[int, Field(ge=1, le=3)] = 2

    init: File | None = None  # A model to start from; "default" is the one that ships.
    rehearse: bool = True  # Starting from "default", mix in some of its examples so that it forgets less.
    model: Annotated[Architecture, AfterValidator(_resolve_encoder)] = Architecture()
    losses: LossWeights = LossWeights()
    masking_rate: Annotated[float, Field(ge=0, le=1)] = 0.15  # The share of words that REC masks.

    steps: PositiveInt | None = None  # By default, enough for ten passes over the pairs.
    minutes: PositiveFloat | None = None
    batch_size: PositiveInt = 32  # Of text-to-path pairs.
    passage_batch_size: PositiveInt = 6
    small_batch_size: PositiveInt = 16  # Of everything else.
    learning_rate: PositiveFloat = 7e-4
    encoder_learning_rate: PositiveFloat = 1.5e-4  # Of a pretrained encoder.
    check_every: PositiveInt = 200  # Steps between validations and checkpoints.
    seed: Annotated[int, Field(ge=0)] = 0

    @classmethod
    def read(cls, file: StrPath | None = None, **overrides: Any) -> Recipe:
        """A recipe's own paths are relative to its file. Overrides that are None are ignored."""
        try:
            settings = tomllib.loads(read_text(Path(file))) if file else {}
            recipe = cls.model_validate(settings, context=Path(file).parent if file else None)
            explicit = {name: value for name, value in overrides.items() if value is not None}
            return cls.model_validate(recipe.model_dump(exclude_unset=True) | explicit)
        except tomllib.TOMLDecodeError as error:
            raise InputError(file or "", f"not valid TOML: {error}.") from error
        except ValidationError as error:
            detail = error.errors()[0]
            is_unknown = detail["type"] in ("extra_forbidden", "unexpected_keyword_argument")
            problem = "no such setting; docs/training.md lists them" if is_unknown else detail["msg"]
            raise InputError(file or "recipe", f"{'.'.join(map(str, detail['loc']))}: {problem}.") from error
