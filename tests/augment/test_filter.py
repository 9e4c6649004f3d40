import pytest

import kb_data
import kbtools
from kbtools import KBToolsError, KnowledgeBase, Relation, Schema
from kbtools.text.documents import Sentence


def parse_triples(text):
    return [tuple(fact.split(",")) for fact in text.split("; ")]


KB = KnowledgeBase.from_triples(
    parse_triples(
        "sofa,UsedFor,sit on; bee,CapableOf,make honey; tea,RelatedTo,cup; penguin,NotCapableOf,fly; dog,IsA,mammal; "
        "mammal,IsA,animal; ice,HasProperty,cold; spider,HasA,eight legs; wug,HasProperty,blick; blick,Antonym,dax; "
        "Ann,BornIn,Oslo; Oslo,IsA,city; city,IsA,place; table saw,IsA,power tool; tofu,replaces,chicken"
    ),
    schema=Schema({"BornIn": Relation(functional=True, tail_kind="place")}),
)


@pytest.mark.parametrize(
    ("candidate", "verdict", "witness"),
    [
        ("Bees,CapableOf,making the honey", "duplicate", "bee | CapableOf | make honey"),
        ("couch,UsedFor,sitting on", "duplicate", "sofa | UsedFor | sit on"),
        ("bee,CapableOf,produce honey", "duplicate", "bee | CapableOf | make honey"),
        ("cups,RelatedTo,tea", "duplicate", "tea | RelatedTo | cup"),
        ("penguins,CapableOf,flying", "contradiction", "penguin | NotCapableOf | fly"),
        ("bee,NotCapableOf,produce honey", "contradiction", "bee | CapableOf | make honey"),
        ("mammal,IsA,dog", "contradiction", "dog | IsA | mammal"),
        ("animal,IsA,dog", "contradiction", "dog | IsA | mammal; mammal | IsA | animal"),
        ("ice,HasProperty,hot", "contradiction", "ice | HasProperty | cold"),
        ("wug,HasProperty,dax", "contradiction", "wug | HasProperty | blick; blick | Antonym | dax"),
        ("Ann,BornIn,Bergen", "contradiction", "Ann | BornIn | Oslo"),
        ("Bob,BornIn,dog", "contradiction", "dog | IsA | mammal"),
        ("dogs,IsA,dog", "implausible", ""),
        ("bandsaw,IsA,power tool", "accepted", ""),
        ("seitan,replaces,chicken", "accepted", ""),
        ("Bob,BornIn,Oslo", "accepted", ""),
        ("spider,HasA,eight eyes", "accepted", ""),
        ("bee,CapableOf,make wax", "accepted", ""),
        ("metformin,Treats,diabetes", "accepted", ""),
    ],
)
def test_decision_cites_its_evidence(candidate, verdict, witness):
    (decision,) = kbtools.augment_kb(KB, triples=parse_triples(candidate)).decisions.itertuples()
    assert (decision.verdict, decision.witness) == (verdict, witness)


def test_candidate_with_the_higher_score_wins_a_conflict(write_file):
    rows = [
        "owl,NotCapableOf,hunt,0.6",
        "owls,CapableOf,hunt,0.9",
        "owl,CapableOf,hunting,0.8",
        "x,PartOf,y,1",
        "y,PartOf,x,1",
    ]
    result = kbtools.augment_kb(KB, triples=write_file("c.csv", "\n".join(["head,relation,tail,score", *rows])))
    assert result.decisions.verdict.tolist() == ["contradiction", "accepted", "duplicate", "accepted", "contradiction"]
    assert result.kb.to_pandas().origin_source.dropna().tolist() == ["c.csv:3; c.csv:4", "c.csv:5"]


def test_accepted_triples_link_to_existing_nodes():
    result = kbtools.augment_kb(KB, triples=parse_triples("the bees,AtLocation,hives; hive,MadeOf,wax"))
    assert result.added == parse_triples("bee,AtLocation,hive; hive,MadeOf,wax")


def test_plausibility_applies_in_any_kb_and_strictness_moves_its_threshold(sample_kb):
    false_triples = parse_triples("dog,HasA,wing; spoon,UsedFor,cut wood")

    def get_verdicts(kb, strictness=0.5):
        return set(kbtools.augment_kb(kb, triples=false_triples, strictness=strictness).decisions.verdict)

    assert get_verdicts(sample_kb) == get_verdicts(KB) == {"implausible"}
    assert get_verdicts(sample_kb, strictness=0) == {"accepted"}
    # The judge disbelieves this knowledge base's own facts, so its confidence is discounted.
    assert get_verdicts(KnowledgeBase.from_triples(triple[::-1] for triple in sample_kb)) == {"accepted"}


def test_augmentation_is_idempotent(sample_kb, model):
    first = kbtools.augment_kb(sample_kb, text=kb_data.SAMPLE_TEXT, model=model)
    assert len(first.added) > 30
    assert list(first.kb) == list(sample_kb) + first.added
    assert not kbtools.augment_kb(first.kb, text=kb_data.SAMPLE_TEXT, model=model).added
    assert kbtools.undo(first.kb, first.run) == first.kb.filter(generated=False) == sample_kb


def test_audit_reports_each_conflict_once(run_cli, write_file):
    write_file(
        "kb.csv",
        "a,IsA,b\nb,IsA,c\nc,IsA,a\nd,HasA,d\ncat,HasA,fur\ncats,NotHasA,fur\nsofa,UsedFor,sit\ncouch,UsedFor,sit\nx,HasA,y",
    )
    assert sorted((row["head"], row["verdict"]) for row in run_cli("audit", "kb.csv").rows) == [
        ("c", "contradiction"),
        ("cats", "contradiction"),
        ("couch", "duplicate"),
        ("d", "implausible"),
    ]


def test_linking_preserves_meaning():
    kb = KnowledgeBase.from_triples(parse_triples("paint,IsA,liquid; glass,IsA,solid; vitamin,IsA,nutrient"))
    new = parse_triples("painting,MadeOf,paint; glasses,AtLocation,nose; carrot,HasA,vitamin A; brush,UsedFor,painting")
    assert kbtools.augment_kb(kb, triples=new).added == [*new[:3], ("brush", "UsedFor", "paint")]


def test_candidates_keep_their_iris_and_columns(write_file):
    turtle = '@prefix : <http://e.org/> . :p1 <http://www.w3.org/2000/01/rdf-schema#label> "Paris" ; :in :Texas .'
    added = kbtools.augment_kb(KB, triples=write_file("new.ttl", turtle)).kb.filter(generated=True)
    assert set(added.to_rdflib()) == set(kbtools.load("new.ttl").to_rdflib())
    frame = kbtools.augment_kb(
        KB, triples=write_file("new.csv", "head,relation,tail,weight,by\nx,HasA,y,3,me")
    ).kb.to_pandas()
    assert frame.iloc[-1][["weight", "by"]].tolist() == [3, "me"]


def test_paraphrase_of_a_rejected_fact_is_not_added(write_file):
    reviewed = kbtools.augment_kb(
        KB, reviewed=write_file("r.csv", "head,relation,tail,verdict\ncar,UsedFor,travel,rejected")
    )
    assert not kbtools.augment_kb(reviewed.kb, triples=parse_triples("automobile,UsedFor,travel")).added


def test_uninformative_triple_is_rejected_and_specialist_triple_is_not(sample_kb, model):
    text = ["Certain things have various effects.", "Otters have whiskers."]
    assert kbtools.augment_kb(sample_kb, text=text, model=model).decisions.verdict.tolist() == [
        "implausible",
        "accepted",
    ]
    specialist_text = [
        "A zorblat is a burrowing reptile.",
        "The ingest service requires a token.",
        "Warfarin causes bleeding.",
    ]
    assert len(kbtools.augment_kb(KB, text=specialist_text, model=model).added) == 3


def test_plural_links_to_its_singular_and_not_to_a_verb_form_of_higher_degree():
    kb = KnowledgeBase.from_triples(parse_triples("bear,HasA,fur; bore,Causes,yawn; bore,IsA,person"))
    assert kbtools.augment_kb(kb, triples=parse_triples("bears,AtLocation,forest")).added == parse_triples(
        "bear,AtLocation,forest"
    )


def test_plural_does_not_link_to_an_irregular_verb_form():
    kb = KnowledgeBase.from_triples(parse_triples("bore,IsA,person; shot,Causes,noise; mouse,HasA,tail"))
    new = parse_triples("bears,HasA,claws; shoots,PartOf,plant; mice,HasA,whiskers")
    assert [fact.head for fact in kbtools.augment_kb(kb, triples=new).added] == ["bears", "shoots", "mouse"]


@pytest.mark.parametrize(("suffix", "expected"), [("", "ladybug,IsA,beetle"), ("s", "ladybugs,IsA,beetles")])
def test_extracted_triple_takes_the_grammatical_number_of_the_kb(model, suffix, expected):
    kb = KnowledgeBase.from_triples((name + suffix, "IsA", "plant") for name in "rose tulip fern oak vine".split())
    assert kbtools.augment_kb(kb, text=["Ladybugs are beetles."], model=model).added == parse_triples(expected)


def test_extraction_uses_the_custom_relations_of_the_kb():
    kb = KnowledgeBase.from_triples(
        parse_triples("shellac,dissolves in,alcohol; turning,requires,lathe; rose,blooms in,june")
    )
    text = ["Shellac dissolves in alcohol.", "Tulips bloom in spring.", "Painting requires a brush.", "Hello there!"]
    result = kbtools.augment_kb(kb, text=[*text, "Wax does not dissolve in water."])
    assert result.added == [("tulips", "blooms in", "spring"), ("painting", "requires", "brush")]
    assert kbtools.augment_kb(kb, text="Turning needs a lathe.").counts == {"duplicate": 1}
    assert [sentence.text for sentence in result.silent] == ["Hello there!", "Wax does not dissolve in water."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Owls eat mice.", [("owls", "eats", "mice")]),
        ("Mice are eaten by owls.", [("owls", "eats", "mice")]),
        ("Cows eat grass and ticks live in grass.", [("cows", "eats", "grass")]),
        ("Cats eat hay.", []),
        ("Goats do not eat cans.", []),
    ],
)
def test_custom_relation_follows_voice_clauses_and_negation(text, expected):
    kb = KnowledgeBase.from_triples(parse_triples("fox,eats,hens; cat,NotCapableOf,eat hay"))
    assert [fact for fact in kbtools.augment_kb(kb, text=text).added if fact.relation == "eats"] == expected


def test_verb_relation_and_its_denied_capability_are_not_both_added():
    kb = KnowledgeBase.from_triples(parse_triples("fox,eats,hens; cat,NotCapableOf,eat hay"))
    for candidates in ("goats,eats,cans; goat,NotCapableOf,eat cans", "goat,NotCapableOf,eat cans; goats,eats,cans"):
        assert kbtools.augment_kb(kb, triples=parse_triples(candidates)).counts == {"accepted": 1, "contradiction": 1}


def test_row_is_checked_against_its_sentence(write_file):
    rows = [
        "heron,eats,frogs,Herons eat frogs and eels.",
        "heron,eats,acorns,Herons eat frogs and eels.",
        "Lima,capital of,Peru,Lima is the capital of Peru.",
        "Quito,capital of,Chile,Quito is the capital of Ecuador.",
    ]
    result = kbtools.augment_kb(KB, triples=write_file("new.csv", "\n".join(["head,relation,tail,sentence", *rows])))
    assert result.decisions.verdict.tolist() == ["accepted", "implausible", "accepted", "implausible"]


def test_rows_labeled_false_are_not_added(write_file, without_model_checks):
    result = kbtools.augment_kb(KB, triples=write_file("new.txt", "IsA\tnewt\treptile\t0\nIsA\tnewt\tamphibian\t1\n"))
    assert result.added == [("newt", "IsA", "amphibian")]


def test_score_that_is_no_number_is_kept_as_text(write_file, without_model_checks):
    result = kbtools.augment_kb(
        KB, triples=write_file("new.csv", "head,relation,tail,score\na,HasA,b,high\nc,HasA,d,85%")
    )
    assert result.kb.to_pandas().score.dropna().tolist() == ["high", "85%"]


def test_origin_names_the_page(model, without_model_checks):
    result = kbtools.augment_kb(KB, text=[Sentence("Otters have whiskers.", "book.pdf", 3, page=12)], model=model)
    assert result.kb.to_pandas().origin_source.dropna().tolist() == ["book.pdf, page 12"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"triples": [], "strictness": 2}, "strictness must be between 0 and 1, got 2"),
        ({"complete": 0}, "complete must be a positive integer, got 0"),
        ({}, "Give one of text, triples, complete or reviewed"),
    ],
)
def test_invalid_argument_is_named(arguments, message):
    with pytest.raises(KBToolsError, match=message):
        kbtools.augment_kb(KB, **arguments)


def test_no_candidates_give_an_empty_run(write_file):
    result = kbtools.augment_kb(KB, triples=[])
    result.save("out")
    assert (result.kb, len(result.decisions)) == (KB, 0)
