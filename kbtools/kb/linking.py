"""Entity linking: deciding which node of a knowledge base a phrase names."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import BoolArray, IntArray, dictionary_encode, join, map_unique, to_mask, to_string_array
from kbtools.core.errors import KBToolsError, require
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.name_index import AMBIGUOUS, NOT_FOUND, STYLE_SAMPLE_SIZE, KeyColumn, NameIndex, Priority
from kbtools.kb.relation_linking import RelationLinker
from kbtools.language.inflection import get_other_number_forms, is_common_word, singularize_phrase
from kbtools.language.names import Triple
from kbtools.language.phrase_keys import KeyLevel, Normalization, Slot

LINKER_KEY = "linker"
MIN_STYLE_SAMPLE_SIZE = 5
MIN_VARIANT_DEGREE_RATIO = 0.1
MAX_PLURAL_SHARE = 0.15  # Of the heads of a KB that names its concepts in the singular.


def get_linker(kb: KnowledgeBase) -> EntityLinker:
    """Return the linker of `kb`, which is cached on it."""
    return kb.get_or_build_index(LINKER_KEY, lambda: EntityLinker(kb))


class EntityLinker:
    """Links phrases to the nodes of one knowledge base.

    The first match wins, of: the IRI; the exact name or alias; either of them up to spacing, underscores, hyphens,
    CamelCase and capitalization; up to articles; up to inflection. Names and acronyms are never inflected.

    >>> kb = KnowledgeBase.from_triples([("building", "HasA", "roof"), ("bee", "CapableOf", "make honey")])
    >>> EntityLinker(kb).link_triples([("Bee", "CapableOf", "making honey")])
    [Triple(head='bee', relation='CapableOf', tail='make honey')]
    >>> EntityLinker(kb).link(["buildings", "build"])
    array([ 0, -1], dtype=int32)
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb
        self._index = NameIndex(kb)
        self._terms = KeyColumn(kb.nodes.terms.fill_null(""))
        self._node_keys: dict[Slot, pa.Array] = {}

    def link(self, phrases: Sequence[str], slot: Slot | str = Slot.NOUN, *, inflect: bool = True) -> IntArray:
        """Return the node id of each phrase; -1 if no node fits, or if several distinct resources do.

        `slot` is "noun", "verb" (a verb phrase) or "unknown". With `inflect=False`, articles and inflections count.
        """
        return np.maximum(self._link(_to_array(phrases), Slot(slot), inflect), NOT_FOUND)

    def find_ambiguous(self, phrases: Sequence[str], slot: Slot | str = Slot.NOUN) -> BoolArray:
        """Return which phrases name several distinct resources, so that only an IRI can link them."""
        return self._link(_to_array(phrases), Slot(slot), inflect=True) == AMBIGUOUS

    def link_variants(self, phrases: Sequence[str], slot: Slot | str = Slot.UNKNOWN) -> IntArray:
        """Return [phrase, 2]: the node that each phrase links to, and the node of highest degree with its key."""
        slot = Slot(slot)
        node_ids = self.link(phrases, slot)
        is_linked = node_ids >= 0
        names = self.kb.nodes.names.take(node_ids[is_linked])
        hub_ids = node_ids.copy()
        hub_ids[is_linked] = self._index.find(names, slot, prefer_base_form=False)
        # A resource is identified by its IRI, so another resource with a like name is no variant of it.
        keeps_node = hub_ids < 0
        keeps_node[is_linked] |= self._index.is_resource[node_ids[is_linked]]
        return np.stack([node_ids, np.where(keeps_node, node_ids, hub_ids)], axis=1)

    def look_up(self, names: Sequence[str], *, required: bool = False) -> IntArray:
        """Return the node id of each name in a query. Unlike `link`, ignore case wherever only one node fits.

        A name with no node gives -1, or with `required=True` an error that has suggestions.
        """
        node_ids = self._link(_to_array(names), Slot.NOUN, inflect=True, ignore_case=True)
        if len(indices := np.flatnonzero(node_ids == NOT_FOUND)):
            node_ids[indices] = self.kb.nodes.find([names[index] for index in indices.tolist()])
        if required and (node_ids < 0).any():
            index = int(np.argmax(node_ids < 0))
            if node_ids[index] == AMBIGUOUS:
                raise KBToolsError(self._describe_homonyms(names[index]))
            self.kb.node_ids([names[index]])
        return np.maximum(node_ids, NOT_FOUND)

    def expand_pairs(self, pairs: IntArray) -> tuple[IntArray, IntArray]:
        """Return the node pairs that a path search needs for `pairs`, and how many there are for each.

        A KB may divide a concept between "frog" and "frogs", so the other number is searched too, unless it has
        under `MIN_VARIANT_DEGREE_RATIO` of the edges. A pair that holds -1 gives no node pair.
        """
        is_linked = (pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
        variants = np.full_like(pairs, NOT_FOUND)
        variants[is_linked] = self._find_number_variants(pairs[is_linked].ravel()).reshape(-1, 2)
        variants[variants == pairs[:, ::-1]] = NOT_FOUND
        sources = np.stack([pairs[:, 0], variants[:, 0]], axis=1).repeat(2, axis=1)
        targets = np.tile(np.stack([pairs[:, 1], variants[:, 1]], axis=1), 2)
        is_valid = (sources >= 0) & (targets >= 0)  # [pair, combination]
        return np.stack([sources[is_valid], targets[is_valid]], axis=1), is_valid.sum(axis=1)

    def get_node_keys(self, slot: Slot | str = Slot.NOUN) -> pa.Array:
        """Return the identity key of every node, by id. See `compute_keys`."""
        slot = Slot(slot)
        if slot not in self._node_keys:
            if not self.kb.nodes.has_terms:
                self._node_keys[slot] = self._index.get_key_column(slot).keys[: len(self.kb.nodes)]
            else:
                keys = self._index.compute_keys(self.kb.nodes.names, slot)
                codes = dictionary_encode(keys).indices.to_numpy()
                resource_counts = np.bincount(codes[self._index.is_resource], minlength=len(codes))
                is_homonym = self._index.is_resource & (resource_counts[codes] > 1)
                self._node_keys[slot] = pc.if_else(is_homonym, self.kb.nodes.terms, keys)
        return self._node_keys[slot]

    def compute_keys(self, phrases: Sequence[str], slot: Slot | str = Slot.NOUN) -> pa.Array:
        """Return the identity key of each phrase: in `slot`, two phrases are one concept if their keys are equal.

        A phrase that links to a node has that node's key. Distinct resources with one name have distinct keys.
        """
        node_ids = self.link(phrases, slot)
        node_keys = self.get_node_keys(slot).take(pa.array(node_ids, mask=node_ids < 0))
        return pc.coalesce(node_keys, self._index.compute_keys(_to_array(phrases), Slot(slot)))

    def get_slots(self, relation: str) -> tuple[Slot, Slot]:
        """Return the slots of the head and the tail of `relation`."""
        actions = self.kb.schema[relation].actions
        return Slot.VERB if actions == "both" else Slot.NOUN, Slot.NOUN if actions == "neither" else Slot.VERB

    def get_terms(self, phrases: Sequence[str]) -> list[str | None]:
        """Return the RDF term of the resource that each phrase of a linked triple names, or None."""
        node_ids = self.link(phrases, inflect=False)
        terms = self.kb.nodes.terms.take(pa.array(node_ids, mask=node_ids < 0))
        return pc.if_else(pc.starts_with(terms, '"'), None, terms).to_pylist()

    def link_triples(
        self,
        triples: Sequence[tuple[str, str, str]],
        *,
        inflect: bool | Sequence[bool] = True,
        match_number: bool | Sequence[bool] = False,
    ) -> list[Triple]:
        """Return `triples` spelled with the nodes and the relations of the knowledge base.

        New phrases that are one concept get one name. A node whose name is ambiguous is spelled as its IRI, and an
        unknown IRI is unchanged. `inflect=False` is for what a person typed. `match_number=True` is for triples
        from text: if the KB names its concepts in the singular, so will they. Both take one value for each
        triple, too.
        """
        if not triples:
            return []
        may_inflect = np.broadcast_to(inflect, len(triples))
        relations = self._relation_linker.link_relations([triple[1] for triple in triples])
        phrases = [phrase for head, _, tail in triples for phrase in (head, tail)]
        slots_by_relation = {relation: self.get_slots(relation) for relation in set(relations)}
        slots = np.array([slot for relation in relations for slot in slots_by_relation[relation]])
        for index in np.flatnonzero(np.broadcast_to(match_number, len(triples)) & may_inflect):
            if self._uses_singular and slots[2 * index] == Slot.NOUN:
                phrases[2 * index] = singularize_phrase(phrases[2 * index])
                if self.kb.schema[relations[index]].hierarchy or relations[index] == "NotIsA":
                    phrases[2 * index + 1] = singularize_phrase(phrases[2 * index + 1])

        names = np.array(phrases, object)
        is_inflectable = np.repeat(may_inflect, 2)
        node_ids = np.empty(len(names), np.int32)
        for slot in (Slot.NOUN, Slot.VERB):
            for inflect_group in (True, False):
                mask = (slots == slot) & (is_inflectable == inflect_group)
                node_ids[mask] = self._link(to_string_array(names[mask]), slot, inflect_group)
        is_new = node_ids == NOT_FOUND
        names[node_ids >= 0] = self._spell_nodes(node_ids[node_ids >= 0])
        groups: list[tuple[BoolArray, KeyLevel]] = [
            (is_new & is_inflectable, Slot.NOUN),
            (is_new & is_inflectable & (slots == Slot.VERB), Slot.VERB),
            (is_new, Normalization.SPELLING),
        ]
        for mask, level in groups:
            names[mask] = _unify_names(names[mask].tolist(), partial(self._index.compute_keys, level=level))
        relations = self._relation_linker.resolve_hierarchy(
            relations, names[::2].tolist(), node_ids[::2], node_ids[1::2]
        )
        return list(map(Triple, names[::2], relations, names[1::2], strict=True))

    def _link(self, phrases: pa.Array, slot: Slot, inflect: bool, ignore_case: bool = False) -> IntArray:
        encoded = dictionary_encode(phrases)
        node_ids = np.full(len(encoded.dictionary), NOT_FOUND, np.int32)
        stages: list[Callable[[pa.Array], IntArray]] = [
            self._find_iris,
            partial(self._index.find, level=Normalization.EXACT, min_priority=Priority.ALIAS),
            partial(self._index.find, level=Normalization.SPELLING),
            partial(self._find_ignoring_case, always=ignore_case or slot is Slot.UNKNOWN),
        ]
        if inflect:
            # The noun reading goes first in every slot: "paintings" is nearer to "painting" than to "paint".
            levels: list[KeyLevel] = [Normalization.ARTICLES, Slot.NOUN, slot]
            stages += [partial(self._index.find, level=level) for level in dict.fromkeys(levels)]
        for find_nodes in stages:
            if len(indices := np.flatnonzero(node_ids == NOT_FOUND)):
                node_ids[indices] = find_nodes(encoded.dictionary.take(indices))
        return node_ids[encoded.indices.to_numpy()]

    def _find_iris(self, phrases: pa.Array) -> IntArray:
        node_ids = np.full(len(phrases), NOT_FOUND, np.int32)
        if self.kb.nodes.has_terms and pc.match_substring(phrases, ":").true_count:
            term_ids, indices = self._terms.find(join("<", phrases, ">"))
            node_ids[indices] = term_ids
        return node_ids

    def _find_ignoring_case(self, phrases: pa.Array, always: bool) -> IntArray:
        """Link "dna" to "DNA". Link "us" to "US", or "mW" to "MW", only if `always` is true."""
        node_ids = self._index.find(phrases, Normalization.LOWER_CASE, require_unique=True)
        for index in () if always else np.flatnonzero(node_ids >= 0):
            word_pairs = zip(phrases[index].as_py().split(), self.kb.nodes[node_ids[index]].split(), strict=False)
            if any(_is_case_significant(*pair) for pair in word_pairs):
                node_ids[index] = NOT_FOUND
        return np.maximum(node_ids, NOT_FOUND)

    def _describe_homonyms(self, name: str) -> str:
        entries, _ = self._index.get_key_column(Slot.NOUN).find(self._index.compute_keys(_to_array([name]), Slot.NOUN))
        terms = self.kb.nodes.terms.take(np.unique(self._index.node_ids[entries])).drop_null()
        iris = ", ".join(pc.utf8_trim(terms, "<>").to_pylist())
        return f'Several concepts in {self.kb.name} are called "{name}". Give one of {iris}.'

    def _find_number_variants(self, node_ids: IntArray) -> IntArray:
        """Return for each node the one that has its last word in the other grammatical number, or -1."""
        unique_ids, inverse = np.unique(node_ids, return_inverse=True)
        owner_indices = list[int]()
        spellings = list[str]()
        for index, name in enumerate(self.kb.nodes.names.take(unique_ids).to_pylist()):
            prefix, separator, noun = name.rpartition(" ")
            if noun.islower():
                forms = get_other_number_forms(noun)
                spellings += [prefix + separator + form for form in forms]
                owner_indices += [index] * len(forms)
        variants = np.full(len(unique_ids), NOT_FOUND, np.int32)
        np.maximum.at(variants, owner_indices, self._index.find(to_string_array(spellings), Normalization.EXACT))
        is_minor = self.kb.degrees[variants] < MIN_VARIANT_DEGREE_RATIO * self.kb.degrees[unique_ids]
        variants[is_minor | self._index.is_resource[unique_ids]] = NOT_FOUND
        return variants[inverse]

    def _spell_nodes(self, node_ids: IntArray) -> list[str]:
        names = self.kb.nodes.names.take(node_ids)
        if self.kb.nodes.has_terms:
            terms = self.kb.nodes.terms.take(node_ids)
            is_shadowed = self._link(names, Slot.NOUN, inflect=False) != node_ids
            names = pc.if_else(is_shadowed & to_mask(pc.starts_with(terms, "<")), pc.utf8_trim(terms, "<>"), names)
        return names.to_pylist()

    @cached_property
    def _relation_linker(self) -> RelationLinker:
        return RelationLinker(self.kb)

    @cached_property
    def _uses_singular(self) -> bool:
        heads = self.kb.nodes.names.take(self.kb.head_ids[~self.kb.generated][:STYLE_SAMPLE_SIZE]).to_pylist()
        plural_count = sum(singularize_phrase(head) != head for head in map(str.lower, heads))
        has_evidence = len(heads) >= MIN_STYLE_SAMPLE_SIZE or self.kb.nodes.has_terms
        return has_evidence and plural_count < MAX_PLURAL_SHARE * len(heads)


def _to_array(phrases: Sequence[str]) -> pa.Array:
    require(not isinstance(phrases, str), f"phrases must be a sequence of strings, got the string {phrases!r}.")
    return to_string_array(phrases)


def _is_case_significant(word: str, other_word: str) -> bool:
    inner_capital_count = sum(spelling[1:] != spelling[1:].lower() for spelling in (word, other_word))
    if word == other_word or inner_capital_count == 0:
        return False
    return inner_capital_count == 2 or (is_common_word(word.lower()) and (word.isupper() or other_word.isupper()))


def _unify_names(names: list[str], key_function: Callable[[pa.Array], pa.Array]) -> list[str]:
    """Give names with equal keys one spelling: the base form, or else the shortest, or else the first."""
    keys = map_unique(to_string_array(names), key_function).to_pylist()
    candidates = dict.fromkeys(zip(keys, names, strict=True))
    spelling_by_key: dict[str, str] = {}
    for key, name in sorted(candidates, key=lambda pair: (pair[0] != pair[1].lower(), len(pair[1]))):
        spelling_by_key.setdefault(key, name)
    return [spelling_by_key[key] for key in keys]
