import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbtools
from kbtools import EntityLinker, KBToolsError, KnowledgeBase

NOUNS = [
    pair.split(":")
    for pair in "building:buildings hagfish:hagfishes mouse:mice leaf:leaves city:cities box:boxes child:children "
    "cutting:cuttings potato:potatoes quokka:quokkas virus:viruses cookie:cookies fireman:firemen".split()
]
WORDS = "the a to dog dogs Dog Dogs DOG paint painting paintings Windows window windows US us mW MW SeaOtter sea otters"
phrases = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=2).map(" ".join)
triple_lists = st.lists(
    st.tuples(phrases, st.sampled_from(["IsA", "Causes", "CapableOf", "eats"]), phrases), max_size=6
)


def create_linker(*names):
    return EntityLinker(KnowledgeBase.from_triples((name, "RelatedTo", "thing") for name in names))


def link_name(linker, phrase, slot="noun", **options):
    (node_id,) = linker.link([phrase], slot, **options)
    return linker.kb.nodes[node_id] if node_id >= 0 else None


@pytest.mark.parametrize(
    ("node", "phrase", "slot"),
    [
        ("sea otter", "SeaOtter", "noun"),
        ("SeaOtter", "sea_otters", "noun"),
        ("t shirt", "T-shirts", "noun"),
        ("DNA", "dna", "noun"),
        ("bee", "The bees", "noun"),
        ("United States", "the United States", "noun"),
        ("make honey", "making the honey", "verb"),
        ("leave home", "leaves home", "verb"),
        ("fly", "to fly", "verb"),
        ("plan trip", "plan a trip", "verb"),
        ("dog bark", "dogs barking", "unknown"),
    ],
)
def test_phrase_links_to_its_node(node, phrase, slot):
    linker = create_linker(node, "lower", "case")
    assert link_name(linker, phrase, slot) == node
    assert len(set(linker.compute_keys([node, phrase], slot).to_pylist())) == 1


@pytest.mark.parametrize(
    ("node", "phrase"),
    [
        ("paint", "painting"),
        ("bear", "bore"),
        ("HTTP", "HTTPS"),
        ("http", "https"),
        ("window", "Windows"),
        ("Windows", "window"),
        ("WHO", "The Who"),
        ("us", "US"),
        ("mW", "MW"),
        ("vitamin deficiency", "vitamin a deficiency"),
    ],
)
def test_distinct_concepts_are_not_linked(node, phrase):
    linker = create_linker(node)
    assert link_name(linker, phrase) is None
    assert len(set(linker.compute_keys([node, phrase]).to_pylist())) == 2


def test_inflection_can_be_disabled():
    linker = create_linker("bee")
    assert link_name(linker, "Bee", inflect=False) == "bee"
    assert linker.link_triples([("bees", "IsA", "bees")] * 2, inflect=[False, True]) == [
        ("bees", "IsA", "bees"),
        ("bee", "IsA", "bee"),
    ]


def test_capital_is_no_name_in_a_capitalized_kb():
    linker = EntityLinker(KnowledgeBase.from_triples([("Bee", "IsA", "Insect"), ("Bee", "AtLocation", "Hive")]))
    assert link_name(linker, "Bees") == link_name(linker, "bees") == "Bee"


def test_new_phrases_of_one_concept_get_one_name():
    triples = [("tomatoes", "IsA", "fruit"), ("the tomato", "CapableOf", "growing"), ("tomato", "Desires", "grow")]
    linked = create_linker("bee").link_triples(triples)
    assert linked == [("tomato", "IsA", "fruit"), ("tomato", "CapableOf", "grow"), ("tomato", "Desires", "grow")]


def test_grammatical_number_follows_the_kb():
    triples = [("hagfishes", "IsA", "animals"), ("Windows", "HasA", "menus")]
    singular = create_linker("ant", "bee", "cat", "dog", "eel")
    plural = create_linker("ants", "bees", "cats", "dogs", "eels")
    assert singular.link_triples(triples, match_number=True) == [("hagfish", "IsA", "animal"), triples[1]]
    assert singular.link_triples(triples) == plural.link_triples(triples, match_number=True) == triples


@pytest.mark.parametrize("relation", ["capitalOf", "Capital_Of", "is the capital of", "ex:capitalOf"])
def test_relation_links_to_the_predicate_of_the_kb(relation):
    linker = EntityLinker(
        KnowledgeBase.from_triples([("Paris", "capital of", "France"), ("city", "subclass of", "place")])
    )
    linked = linker.link_triples([("Rome", relation, "Italy"), ("town", "IsA", "place")])
    assert [triple.relation for triple in linked] == ["capital of", "subclass of"]


def test_single_string_is_refused():
    with pytest.raises(KBToolsError, match="phrases must be a sequence"):
        create_linker("bee").link("bee")


@given(
    st.sampled_from(NOUNS), st.sampled_from(["", "red ", "Siberian "]), st.booleans(), st.sampled_from(["noun", "verb"])
)
def test_plural_and_singular_link_to_the_same_node(forms, modifier, kb_is_plural, slot):
    linker = create_linker(modifier + forms[kb_is_plural])
    assert linker.link([modifier + form for form in forms], slot).tolist() == [0, 0]


@given(triple_lists, triple_lists, st.booleans())
def test_linking_is_idempotent(known_triples, triples, inflect):
    linker = EntityLinker(KnowledgeBase.from_triples([("bee", "IsA", "insect"), *known_triples]))
    linked = linker.link_triples(triples, inflect=inflect)
    assert linker.link_triples(linked, inflect=inflect) == linked


@given(st.lists(phrases, min_size=1, max_size=6), phrases, st.sampled_from(["noun", "verb", "unknown"]))
def test_phrase_links_exactly_when_a_node_has_its_key(names, phrase, slot):
    linker = create_linker(*names)
    (key,) = linker.compute_keys([phrase], slot).to_pylist()
    assert (linker.link([phrase], slot)[0] >= 0) == (key in linker.get_node_keys(slot).to_pylist())


def test_repeated_lookups_agree_with_one_batch(sample_kb):
    names = [name + suffix for name in sample_kb.nodes.names.to_pylist()[::40] for suffix in ("", "s")]
    linker = EntityLinker(sample_kb)
    assert [linker.link([name])[0] for name in names] == EntityLinker(sample_kb).link(names).tolist()


@pytest.mark.parametrize(("source", "target"), [("frogs", "jump"), ("frog", "pond"), ("Frog", "ponds")])
def test_path_search_covers_both_grammatical_numbers(source, target):
    kb = KnowledgeBase.from_triples([("frog", "CapableOf", "jump"), ("frogs", "AtLocation", "pond")])
    assert len(kbtools.find_paths(kb, source, target)) == 1


def test_grounding_inflects_nouns_but_not_names():
    kb = create_linker("building", "build", "window", "HTTP").kb
    assert kbtools.ground(kb, "Those buildings run Windows over HTTPS.") == ["building"]
