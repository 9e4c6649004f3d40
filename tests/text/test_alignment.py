import kbtools
from kbtools import KnowledgeBase


def test_a_sentence_is_paired_with_the_fact_that_it_states(run_cli, write_file):
    write_file(
        "kb.csv", "bee,CapableOf,make honey\nbee,RelatedTo,honey\ncat,IsA,dog\ncat,NotIsA,dog\nsea,AtLocation,ocean"
    )
    write_file(
        "text.txt", "Bees can make honey.\n\nA cat is not a dog.\nSeas are oceans.\nWe saw bees near the honey shop."
    )
    rows = run_cli("align", "kb.csv", "text.txt").rows
    assert [(row["line"], row["relation"]) for row in rows] == [("1", "CapableOf"), ("3", "NotIsA")]


def test_alignment_of_the_public_pairs(public_data):
    pairs = kbtools.read_sentence_pairs(public_data / "pairs/dev.tsv")
    kb = KnowledgeBase.from_triples(t for pair in pairs for t in pair.triples) | kbtools.load(
        public_data / "cn100k/train.txt"
    )
    alignments = kbtools.align(kb, [pair.sentence for pair in pairs])
    correct_count = sum(row.triple in pairs[row.line - 1].triples for row in alignments)
    assert correct_count >= 0.9 * len(alignments)
    assert correct_count >= 0.8 * len(pairs)
