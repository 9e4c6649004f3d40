"""Which relations text is extracted in."""

from pathlib import Path

import pytest

import kbtools
from kbtools import KBToolsError, KnowledgeBase
from kbtools.core.accounting import collect_notices

CAPITALS = [("Paris", "capital of", "France"), ("Rome", "capital of", "Italy")]


def list_candidates(kb, text, model, **options):
    decisions = kbtools.augment_kb(kb, text=text, model=model, **options).decisions
    return list(zip(decisions["relation"], decisions["tail"], strict=True))


def test_kb_with_custom_relations_gets_only_those(model):
    text = ["Nairobi is the capital of Kenya.", "Otters have whiskers."]
    assert list_candidates(KnowledgeBase.from_triples(CAPITALS), text, model) == [("capital of", "Kenya")]


def test_sequence_model_maps_its_relations_and_reports_the_rest():
    model = kbtools.DualTKB.load(Path(__file__).parents[1] / "released/76ccacb/model")
    kb = KnowledgeBase.from_triples([("sage", "repels", "moths")])
    assert list_candidates(kb, ["Mint repels ants."], model) == [("repels", "ants")]
    with collect_notices() as notices:
        assert list_candidates(KnowledgeBase.from_triples(CAPITALS), ["Mint repels ants."], model) == []
    assert [(notice.amount, notice.unit) for notice in notices] == [(1, "triple")]


@pytest.mark.usefixtures("without_model_checks")
def test_kb_examples_decide_an_ambiguous_direction(model):
    pairs = [("roses", "aphids"), ("cabbages", "caterpillars"), ("potatoes", "wireworms"), ("raspberries", "beetles")]

    def list_added(triples):
        kb = KnowledgeBase.from_triples(triples)
        return kbtools.augment_kb(kb, text=["Weevils are a pest of strawberries."], model=model).added

    assert list_added((plant, "pest", pest) for plant, pest in pairs) == [("strawberries", "pest", "weevils")]
    assert list_added((pest, "pest", plant) for plant, pest in pairs) == [("weevils", "pest", "strawberries")]


def test_similar_items_of_one_list_are_not_duplicates(sample_kb, model):
    text = ["Gymnastics requires balance, coordination, strength and endurance."]
    assert len(kbtools.augment_kb(sample_kb, text=text, model=model).added) == 4


@pytest.mark.usefixtures("without_model_checks")
def test_list_items_take_their_lead_in_and_heading(sample_kb, model, write_file):
    document = write_file("notes.md", "# Chutney\n\nIt is made of:\n\n- mangoes\n- vinegar\n- sugar\n")
    added = kbtools.augment_kb(sample_kb, text=document, model=model).added
    assert [triple[:2] for triple in added] == [("chutney", "MadeOf")] * 3


def test_mostly_conceptnet_kb_gets_all_conceptnet_relations(model):
    kb = KnowledgeBase.from_triples([CAPITALS[0], ("cat", "IsA", "pet"), ("dog", "IsA", "pet")])
    assert list_candidates(kb, ["Otters have whiskers."], model) == [("HasA", "whiskers")]


def test_relations_override_the_kb(model):
    kb = KnowledgeBase.from_triples(CAPITALS)
    text = ["Nairobi is the capital of Kenya.", "Otters have whiskers."]
    assert list_candidates(kb, text, model, relations=["has a"]) == [("HasA", "whiskers")]


def test_inverse_relation_gets_its_own_direction(model):
    kb = KnowledgeBase.from_triples([("scurvy", "caused by", "poor diet")])
    added = kbtools.augment_kb(kb, text=["Frost causes cracks."], model=model).added
    assert [(triple.relation, triple.tail) for triple in added] == [("caused by", "frost")]


@pytest.mark.parametrize(("options", "message"), [({"relations": "IsA"}, "list"), ({"relations": []}, "is empty")])
def test_invalid_relations_are_refused(model, options, message):
    with pytest.raises(KBToolsError, match=message):
        kbtools.augment_kb(KnowledgeBase.from_triples(CAPITALS), text=["Otters swim."], model=model, **options)


@pytest.mark.parametrize(
    ("sentence", "head"),
    [
        ("Portugal is a country.", "Portugal"),
        ("Jupiter is a planet.", "Jupiter"),
        ("New Zealand is a country.", "New Zealand"),
        ("Tofu is a food.", "tofu"),
        ("Penguins are birds.", "penguins"),
        ("WALRUSES ARE MAMMALS.", "walruses"),
    ],
)
@pytest.mark.usefixtures("without_model_checks")
def test_only_a_name_keeps_its_initial_capital(model, sentence, head):
    kb = KnowledgeBase.from_triples([("cats", "IsA", "pets")])
    assert [triple.head for triple in kbtools.augment_kb(kb, text=[sentence], model=model).added] == [head]
