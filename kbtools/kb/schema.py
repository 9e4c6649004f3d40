"""The logic and the wording of relations."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

lazy import pydantic

import kb_data
from kbtools.core.errors import InputError
from kbtools.core.files import StrPath, read_text
from kbtools.language.names import normalize_identifier, split_relation_name
from kbtools.language.phrase_keys import split_words

RELATION_PREFIX = re.compile(r"^(?:https?://(?:api\.)?conceptnet\.io)?/r/")


type TypeConstraint = tuple[str, ...]  # A union of classes, each given by its name or IRI.


@dataclass(frozen=True)
class Relation:
    """A relation's logic and wording."""

    reads: str = ""  # The words between head and tail.
    symmetric: bool = False
    acyclic: bool = False
    transitive: bool = False  # A chain of two triples is meaningful.
    negation: str | None = None
    negative: bool = False  # It denies or opposes.
    vague: bool = False  # It says little about how head and tail are connected.
    actions: Literal["neither", "tail", "both"] = "neither"  # Which of head and tail are verb phrases.
    functional: bool = False  # A head has at most one tail.
    head_kind: str | None = None  # The class of every head.
    tail_kind: str | None = None
    # The head is a subclass of the tail, an instance of it, or equivalent to it.
    hierarchy: Literal["subclass", "instance", "equivalent"] | None = None
    disjoint: bool = False  # Head and tail are classes with no common member.
    asymmetric: bool = False  # A triple excludes its reverse.
    inverse_functional: bool = False  # A tail has at most one head.
    inverse: str | None = None  # The relation that states the same with head and tail swapped.
    domain: tuple[TypeConstraint, ...] = ()  # A head satisfies every constraint.
    range: tuple[TypeConstraint, ...] = ()
    aliases: tuple[str, ...] = ()
    iri: str | None = None  # The predicate in RDF.

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    def __post_init__(self) -> None:
        # JSON and TOML give lists, which are unhashable and unequal to tuples.
        object.__setattr__(self, "domain", tuple(map(tuple, self.domain)))
        object.__setattr__(self, "range", tuple(map(tuple, self.range)))
        object.__setattr__(self, "aliases", tuple(self.aliases))

    @property
    def head_constraints(self) -> tuple[TypeConstraint, ...]:
        """`domain` and `head_kind` together."""
        return (*self.domain, (self.head_kind,)) if self.head_kind else self.domain

    @property
    def tail_constraints(self) -> tuple[TypeConstraint, ...]:
        """`range` and `tail_kind` together."""
        return (*self.range, (self.tail_kind,)) if self.tail_kind else self.range


_DEFAULT_RELATION = Relation()


@cache
def get_conceptnet_relations() -> dict[str, Relation]:
    entries = tomllib.loads(kb_data.RELATIONS.read_text(encoding="utf-8"))
    return {name: Relation(**entry) for name, entry in entries.items()}


@dataclass(frozen=True)
class Schema:
    """ConceptNet's relations, a user's `own`, and those `inferred` from an ontology. Others have no logic."""

    own: dict[str, Relation] = field(default_factory=dict)
    inferred: dict[str, Relation] = field(default_factory=dict)

    @classmethod
    def read(cls, file: StrPath) -> Schema:
        """From a TOML file of relations."""
        try:
            entries = tomllib.loads(read_text(Path(file)))
            relations = pydantic.TypeAdapter(dict[str, Relation]).validate_python(entries)
        except tomllib.TOMLDecodeError as error:
            raise InputError(file, f"not valid TOML: {error}.") from error
        except RecursionError as error:
            raise InputError(file, "not valid TOML: its values are nested too deeply.") from error
        except pydantic.ValidationError as error:
            details = error.errors()[0]
            location = ".".join(map(str, details["loc"]))
            keys = ", ".join(Relation.__match_args__)
            raise InputError(file, f"{location}: {details['msg']}. A relation's keys are {keys}.") from error
        builtin_schema = cls()
        return cls({builtin_schema.canonical(name): relation for name, relation in relations.items()})

    @cached_property
    def relations(self) -> dict[str, Relation]:
        return get_conceptnet_relations() | self.own | self.inferred

    @cached_property
    def _name_by_spelling(self) -> dict[str, str]:
        """Where spellings collide, a name overrides an alias."""
        pairs = [(alias, name) for name, relation in self.relations.items() for alias in relation.aliases]
        pairs += [(relation.iri, name) for name, relation in self.relations.items() if relation.iri]
        pairs += [(name, name) for name in self.relations]
        return {normalize_identifier(spelling): name for spelling, name in pairs}

    @cached_property
    def _opposites(self) -> dict[str, str]:
        pairs = [(name, self.canonical(it.negation)) for name, it in self.relations.items() if it.negation]
        return {negation: name for name, negation in reversed(pairs)} | dict(pairs)

    @cached_property
    def _inverses(self) -> dict[str, str]:
        pairs = [(name, self.canonical(it.inverse)) for name, it in self.relations.items() if it.inverse]
        return {inverse: name for name, inverse in reversed(pairs)} | dict(pairs)

    def __getitem__(self, name: str) -> Relation:
        return self.relations.get(name, _DEFAULT_RELATION)

    def __contains__(self, spelling: str) -> bool:
        return self.canonical(spelling) in self.relations

    def canonical(self, spelling: str) -> str:
        """The name of the known relation with this spelling, alias or IRI; any other stays as typed."""
        name = RELATION_PREFIX.sub("", spelling.strip())
        return name if name in self.inferred else self._name_by_spelling.get(normalize_identifier(name), name)

    def wording(self, name: str) -> str:
        """How the relation reads between its head and tail: its `reads` or label, or else its name as words."""
        return self[name].reads or split_relation_name(split_words(name))

    def opposite(self, name: str) -> str | None:
        """The relation that denies this one, or that this one denies."""
        return self._opposites.get(name)

    def get_inverse(self, name: str) -> str | None:
        """The inverse relation, whichever of the two declares it."""
        return self._inverses.get(name)
