"""Each check on its own, and the contract of all. No model is loaded."""

import pkgutil
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kbtools
from kbtools import KnowledgeBase, Relation, Schema, Triple
from kbtools.augment.candidates import CandidateSource
from kbtools.augment.filtering import checks
from kbtools.augment.filtering.resolver import resolve_decisions
from kbtools.augment.filtering.runner import run_checks
from kbtools.augment.filtering.violations import Reason
from kbtools.judge.calibration import Calibration
from kbtools.language.names import format_triples

CALIBRATION = Calibration.load()
CHECKS = checks.create_rule_checks({"HasA": 0.6}) + checks.create_model_checks(
    CALIBRATION, CALIBRATION.retrieval["filter"], 0.5, 0
)
SCHEMA = Schema(
    {
        "born in": Relation(functional=True, tail_kind="place"),
        "birthplace of": Relation(inverse="born in"),
        "has passport": Relation(inverse_functional=True),
        "outranks": Relation(asymmetric=True),
        "disjoint with": Relation(disjoint=True, symmetric=True),
        "knows": Relation(symmetric=True),
        "nurses": Relation(domain=(("mother",),)),
    }
)
TURTLE_PREFIXES = """@prefix : <http://example.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . """


def get_module_name(check):
    return type(check).__module__.rpartition(".")[2]


def find_violations(module_name, context):
    """Return the reason and the evidence of each violation that exceeds its threshold."""
    return [
        (violation.reason, format_triples(map(context.index.get_triple, violation.evidence_ids)).replace(" | ", ","))
        for check in CHECKS
        if get_module_name(check) == module_name
        for violation in check.find_violations(context, context.index.candidate_ids)
        if violation.exceeds_threshold
    ]


def decide(context):
    return [str(decision.verdict) for decision in resolve_decisions(run_checks(CHECKS, context), context)]


def build_chain(relation, names):
    return "; ".join(f"{child},{relation},{parent}" for child, parent in pairwise(names))


@pytest.mark.parametrize(
    ("module_name", "known", "candidate", "reason"),
    [
        ("duplicate", "bee,CapableOf,make honey", "bees,CapableOf,making honey", Reason.DUPLICATE),
        ("duplicate", "Ann,knows,Bob", "Bob,knows,Ann", Reason.REVERSED_DUPLICATE),
        ("duplicate", "Ann,born in,Oslo", "Oslo,birthplace of,Ann", Reason.REVERSED_DUPLICATE),
        ("duplicate", "aspirin,inhibits,COX", "COX,is inhibited by,aspirin", Reason.REVERSED_DUPLICATE),
        ("duplicate", "aspirin,inhibits,COX", "COX,inhibits,aspirin", None),
        ("duplicate", "wheel,is part of,car", "wheel,has part,car", None),
        ("negation", "penguin,NotCapableOf,fly", "penguins,CapableOf,flying", Reason.NEGATION),
        ("negation", "aspirin,inhibits,COX", "aspirin,does not inhibit,COX", Reason.NEGATION),
        ("negation", "aspirin,doesNotInhibit,COX", "COX,is inhibited by,aspirin", Reason.NEGATION),
        ("negation", "owl,has,teeth", "owl,lacks,teeth", Reason.NEGATION),
        ("negation", "wax,is insoluble in,water", "wax,is soluble in,water", Reason.NEGATION),
        ("negation", "Ann,knows,Bob", "Bob,doesn't know,Ann", Reason.NEGATION),
        ("negation", "key,locks,door", "key,unlocks,door", None),
        ("negation", "paint,NotMadeOf,canvas", "painting,MadeOf,canvas", None),
        ("reverse", "dog,IsA,mammal", "mammal,IsA,dog", Reason.REVERSE),
        ("reverse", "Ann,outranks,Bob", "Bob,outranks,Ann", Reason.REVERSE),
        ("reverse", "rain,Causes,flood", "flood,Causes,rain", None),
        ("exclusive_relation", "hot,Antonym,cold", "cold,Synonym,hot", Reason.OPPOSITE),
        ("exclusive_relation", "salt,raises,pressure", "pressure,is lowered by,salt", Reason.OPPOSITE),
        ("exclusive_relation", "salt,raises,pressure", "salt,does not lower,pressure", None),
        ("antonym", "wug,HasProperty,blick; dax,Antonym,blick", "wug,HasProperty,dax", Reason.OPPOSITE),
        ("antonym", "door,CapableOf,open; open,Antonym,close", "door,CapableOf,close", None),
        ("synonym", "wug,HasA,tail; wug,Synonym,dax", "dax,HasA,tail", Reason.SYNONYM),
        ("functional", "Ann,born in,Oslo", "Ann,born in,Bergen", Reason.FUNCTIONAL),
        ("functional", "Ann,born in,Oslo", "Bergen,birthplace of,Ann", Reason.FUNCTIONAL),
        ("functional", "Ann,has passport,N1", "Bob,has passport,N1", Reason.FUNCTIONAL),
        ("functional", "Ann,born in,Oslo", "Bob,born in,Oslo", None),
        ("cycle", build_chain("PartOf", "abcdefgh"), "h,PartOf,a", Reason.CYCLE),
        ("cycle", build_chain("PartOf", "abcd"), "a,PartOf,d", None),
        ("type_constraint", "dog,IsA,mammal", "Ann,born in,dog", Reason.WRONG_TYPE),
        ("type_constraint", build_chain("IsA", [*"bcdefgh", "place"]), "Ann,born in,b", None),
        ("type_constraint", "Ann,IsA,person; mother,IsA,person", "Ann,nurses,Bob", None),
        ("type_constraint", "dog,IsA,mammal", "Ann,born in,Narnia", None),
        ("disjointness", "otter,IsA,mammal; mammal,disjoint with,bird", "otter,IsA,bird", Reason.DISJOINT),
        ("disjointness", "otter,IsA,mammal; otter,IsA,swimmer", "mammal,disjoint with,swimmer", Reason.DISJOINT),
        ("disjointness", "x,IsA,pet; x,IsA,cat; cat,disjoint with,dog", "pet,IsA,dog", Reason.DISJOINT),
        ("disjointness", "otter,InstanceOf,species; species,disjoint with,pet; a,IsA,b", "otter,IsA,pet", None),
        ("paraphrase", "sofa,UsedFor,sit", "couch,UsedFor,sit", Reason.DUPLICATE),
        ("paraphrase", "sofa,NotUsedFor,sit", "couch,UsedFor,sit", Reason.NEGATION),
        ("paraphrase", "ice,HasProperty,cold", "ice,HasProperty,hot", Reason.OPPOSITE),
        ("paraphrase", "MRI,detects,tumor", "magnetic resonance imaging,detects,tumor", Reason.DUPLICATE),
        ("paraphrase", "MRI,detects,tumor", "MRI,detects,tumour", Reason.DUPLICATE),
        ("paraphrase", "sofa,UsedFor,sit", "bench,UsedFor,sit", None),
        ("paraphrase", "paint,NotMadeOf,canvas", "painting,MadeOf,canvas", None),
        ("paraphrase", "lamp,draws,5 mW", "lamp,draws,5 MW", None),
        ("paraphrase", "iron,forms,Fe2+", "iron,forms,Fe3+", None),
        ("paraphrase", "sofa,seats,guest; couch,costs,money", "couch,seats,guest", None),
        ("relation_paraphrase", "rest,relieves,pain", "rest,eases,pain", Reason.DUPLICATE),
        ("relation_paraphrase", "rest,relieves,pain", "rest,does not ease,pain", Reason.NEGATION),
        ("relation_paraphrase", "rest,relieves,pain", "rest,hides,pain", None),
        ("relation_paraphrase", "rest,relieves,pain; tea,eases,thirst", "rest,eases,pain", None),
    ],
)
def test_check_cites_the_conflicting_triples(build_context, module_name, known, candidate, reason):
    violations = find_violations(module_name, build_context(known, candidate, SCHEMA))
    assert {(found_reason, frozenset(evidence.split("; "))) for found_reason, evidence in violations} == (
        {(reason, frozenset(known.split("; ")))} if reason else set()
    )


@pytest.mark.parametrize(
    ("module_name", "candidate", "fields", "reason"),
    [
        ("self_loop", "dogs,IsA,dog", {}, Reason.SELF_LOOP),
        ("self_loop", "paint,UsedFor,painting", {}, None),
        ("plausibility", "wug,HasA,nonsense", {}, Reason.IMPLAUSIBLE),
        ("plausibility", "wug,HasA,tail", {}, None),
        ("plausibility", "wug,emits,nonsense", {}, None),
        ("extraction_confidence", "a,HasA,b", {"proposer": CandidateSource.TEXT, "score": 0.5}, Reason.LOW_CONFIDENCE),
        ("extraction_confidence", "a,HasA,b", {"proposer": CandidateSource.TEXT, "score": 0.6}, None),
        ("extraction_confidence", "a,HasA,b", {"score": 0.1}, None),
        ("sentence_support", "owl,eats,voles", {"sentence": "Owls eat voles."}, None),
        ("sentence_support", "owl,eats,carrots", {"sentence": "Owls eat voles."}, Reason.UNSUPPORTED),
        (
            "informativeness",
            "owl,HasA,talons",
            {"proposer": CandidateSource.TEXT, "sentence": "Owls have talons."},
            None,
        ),
        (
            "informativeness",
            "owl,HasA,things",
            {"proposer": CandidateSource.TEXT, "sentence": "Owls have things."},
            Reason.UNINFORMATIVE,
        ),
    ],
)
def test_check_of_a_single_candidate_needs_no_evidence(build_context, module_name, candidate, fields, reason):
    violations = find_violations(module_name, build_context("paint,IsA,liquid", candidate, **fields))
    assert violations == ([(reason, "")] if reason else [])


def test_rejection_applies_to_inflections_and_paraphrases(build_context):
    rows = KnowledgeBase.from_triples([("tea", "IsA", "drink")]).rows()
    kb = KnowledgeBase(replace(rows, rejected=(Triple("car", "HasA", "wing"),)))
    assert find_violations("rejection", build_context(kb, "cars,HasA,wings")) == [(Reason.PREVIOUSLY_REJECTED, "")]
    assert find_violations("paraphrase", build_context(kb, "automobile,HasA,wing")) == [
        (Reason.REJECTED_PARAPHRASE, "")
    ]


def test_ambiguous_name_is_refused_and_its_iri_is_not(build_context, write_file):
    turtle = ':FR rdfs:label "Paris" ; :in :France . :TX rdfs:label "Paris" ; :in :Texas .'
    kb = kbtools.load(write_file("kb.ttl", TURTLE_PREFIXES + turtle))
    context = build_context(kb, "Paris,in,Europe; http://example.org/FR,in,Europe; http://example.org/TX,in,Texas")
    assert find_violations("ambiguity", context) == [(Reason.AMBIGUOUS_NAME, "")]
    assert decide(context) == ["implausible", "accepted", "duplicate"]


def test_ontology_axioms_decide(build_context, write_file):
    turtle = """:Otter rdfs:subClassOf :Mammal . :Mammal rdfs:subClassOf :Animal . :Bird rdfs:subClassOf :Animal .
        [] a owl:AllDisjointClasses ; owl:members (:Mammal :Bird) . :Ottie a :Otter . :Tweety a :Bird .
        :Bird rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :has ; owl:someValuesFrom :Wing ] .
        :nurses rdfs:domain :Mammal ; owl:inverseOf :nursedBy ; a owl:InverseFunctionalProperty .
        :Ottie :nurses :Pup ."""
    expected = {
        "Animal,subClassOf,Otter": "contradiction",
        "Ottie,type,Bird": "contradiction",
        "Tweety,nurses,Chick": "contradiction",
        "Kit,nursedBy,Tweety": "contradiction",
        "Pup,nursedBy,Olga": "contradiction",
        "Pup,nursedBy,Ottie": "duplicate",
        "Bird,has,Wing": "duplicate",
        "otter,IsA,mammal": "duplicate",
        "Ottie,nurses,Cub": "accepted",
        "Bat,subClassOf,Mammal": "accepted",
        "Bat,subClassOf,Bird": "contradiction",
    }
    context = build_context(kbtools.load(write_file("kb.ttl", TURTLE_PREFIXES + turtle)), "; ".join(expected))
    assert dict(zip(expected, decide(context), strict=True)) == expected


def test_long_path_through_many_cycles_is_no_evidence(build_context):
    chain = build_chain("IsA", "bcdefgh")
    cycles = "; ".join(f"d,IsA,sense {index}; sense {index},IsA,d" for index in range(12))
    assert decide(build_context(chain, "h,IsA,b")) == ["contradiction"]
    assert decide(build_context(f"{chain}; {cycles}", "h,IsA,b; f,IsA,d")) == ["accepted", "contradiction"]


def test_judge_has_no_say_in_a_kb_whose_own_triples_it_disbelieves(build_context):
    known = "; ".join(f"wug {index},HasA,nonsense {index}" for index in range(100))
    assert find_violations("plausibility", build_context(known, "dax,IsA,nonsense")) == []


@pytest.mark.parametrize("everyday_share", [0, 1])
def test_plausibility_threshold_rises_with_the_reliability_of_the_proposer(build_context, everyday_share):
    model_checks = checks.create_model_checks(CALIBRATION, CALIBRATION.retrieval["filter"], 0.5, everyday_share)
    (check,) = (check for check in model_checks if get_module_name(check) == "plausibility")
    thresholds = []
    for proposer in (CandidateSource.COMPLETER, CandidateSource.TABLE, CandidateSource.TEXT):
        context = build_context("dog,IsA,pet", "dax,IsA,nonsense", proposer=proposer)
        (violation,) = check.find_violations(context, context.index.candidate_ids)
        assert violation.exceeds_threshold
        thresholds.append(violation.threshold)
    assert thresholds[0] < thresholds[1] < thresholds[2]


@pytest.mark.parametrize("template", ["hub,HasProperty,{}", "{},IsA,hub", "hub,born in,{}"])
def test_work_at_a_hub_is_linear_in_its_degree(build_context, template):
    def measure_work(degree):
        names = ["".join(chr(ord("k") + int(digit)) for digit in f"{index:04}") for index in range(2 * degree)]
        triples = [template.format(name) for name in names]
        context = build_context("; ".join(triples[:degree]), "; ".join(triples[degree:]), SCHEMA)
        return len(run_checks(CHECKS, context)) + context.search.vector_count

    assert measure_work(600) < 7 * measure_work(100)


def test_every_check_module_is_registered():
    assert {module.name for module in pkgutil.iter_modules(checks.__path__)} == set(map(get_module_name, CHECKS))


NAMES = st.sampled_from(["sofa", "sofas", "couch", "hot", "cold", "place", "nonsense"])
RELATIONS = st.sampled_from(["IsA", "NotIsA", "HasProperty", "Antonym", "Synonym", "disjoint with", "born in", "eases"])
TRIPLES = st.lists(st.tuples(NAMES, RELATIONS, NAMES).map(",".join), max_size=10).map("; ".join)


@settings(max_examples=25)
@given(known=TRIPLES, candidates=TRIPLES)
def test_checks_are_stateless_and_cite_only_earlier_triples(build_context, known, candidates):
    context = build_context(known, candidates, SCHEMA, sentence="A sofa is hot.")
    index = context.index
    for triple_ids in ([], list(index.candidate_ids)[::2], list(index.candidate_ids), list(range(index.known_count))):
        for check in CHECKS:
            violations = list(check.find_violations(context, triple_ids))
            assert violations == list(check.find_violations(context, triple_ids))
            for violation in violations:
                assert violation.triple_id in triple_ids
                assert 0 <= violation.confidence <= 1
                assert all(
                    evidence_id < max(violation.triple_id, index.known_count) for evidence_id in violation.evidence_ids
                )
                assert "{" not in violation.format_message("IsA")
