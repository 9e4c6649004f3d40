"""Properties that are the Antonym of another property of the same head."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.index import EncodedTriple
from kbtools.augment.filtering.violations import Reason, Violation


class AntonymCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        property_id = index.relations.ids.get("HasProperty")
        antonym_id = index.relations.ids.get("Antonym")
        if property_id is None or antonym_id is None:
            return
        is_evidence = index.build_evidence_mask(triple_ids)
        for triple_id in triple_ids:
            head, relation, tail = index[triple_id]
            if relation != property_id:
                continue
            # Expand the property and not the head: a hub has many properties, and a property has few antonyms.
            links = [(link_id, index[link_id].tail) for link_id in index.find_by_head(tail, antonym_id).tolist()]
            links += [(link_id, index[link_id].head) for link_id in index.find_by_tail(tail, antonym_id).tolist()]
            for link_id, antonym in links:
                match_id = index.find_first_match([EncodedTriple(head, relation, antonym)], triple_id)
                if match_id is not None and is_evidence[link_id] and link_id < max(triple_id, index.known_count):
                    yield Violation(triple_id, Reason.OPPOSITE, (match_id, link_id))
