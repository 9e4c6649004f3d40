"""Triples that deny another across relations, as "cat eats hay" and "cat NotCapableOf eat hay" do."""

from collections.abc import Iterator, Sequence
from functools import cache

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.language.morphology import lemma_key

IS_NEGATED = {"CapableOf": False, "NotCapableOf": True}


class CapabilityCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        relations = index.relations
        capabilities = {relations.ids[name]: flag for name, flag in IS_NEGATED.items() if name in relations.ids}
        verbs = {
            relation_id: predicate.is_negated
            for relation_id, predicate in enumerate(relations.predicates)
            if relations.is_custom[relation_id] and not predicate.is_passive
        }
        if not capabilities or not verbs:
            return
        is_negated = capabilities | verbs

        def get_action(triple_id: int) -> str:
            _, relation_id, tail_id = index[triple_id]
            verb = relations.predicates[relation_id].lemma if relation_id in verbs else ""
            return lemma_key(f"{verb} {index.get_name(tail_id)}")

        @cache
        def index_actions(head_id: int, relation_id: int) -> dict[str, int]:
            """The first triple with each action."""
            match_ids = reversed(index.find_by_head(head_id, relation_id).tolist())
            return {get_action(match_id): match_id for match_id in match_ids if match_id not in index.rejected_ids}

        for triple_id in triple_ids:
            head_id, relation_id, _ = index[triple_id]
            if relation_id not in is_negated:
                continue
            counterpart_ids = capabilities if relation_id in verbs else verbs
            for other_id in counterpart_ids:
                if is_negated[other_id] == is_negated[relation_id]:
                    continue
                match_id = index_actions(head_id, other_id).get(get_action(triple_id), triple_id)
                if match_id < triple_id:
                    yield Violation(triple_id, Reason.NEGATION, (match_id,))
