"""Truth examples from a taxonomy.

A line of categories.txt is "DOMAIN|NAME|MEMBERS|TRUE CLAIMS|FALSE CLAIMS". The member "@NAME" stands for all members of
that category, and claims are "RELATION:TAIL, TAIL; RELATION:TAIL".
"""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

from kbtools import Triple
from pipelines.judge.examples import Example, read_rows

type Claim = tuple[str, str]  # A relation and a tail.

MAX_CLAIMS_PER_LABEL = 14  # For one member.
CROSS_DOMAIN_CLAIM_COUNT = 6
# A claim with one of these relations is false outside its domain. Locations and properties are often shared.
DOMAIN_RELATIONS = ("IsA", "HasA", "CapableOf", "PartOf", "UsedFor")
# A salmon is an animal and a food, and rice is a food and a plant.
OVERLAPPING_DOMAINS = {
    "animal": {"person", "food", "body"},
    "person": {"animal", "body"},
    "plant": {"food"},
    "food": {"plant"},
    "substance": {"artifact"},
}


def parse_claims(text: str) -> set[Claim]:
    groups = (group.split(":") for group in text.split("; "))
    return {(relation, tail) for relation, tails in groups for tail in tails.split(", ")}


def sample_category_claims(random: Random) -> Iterator[Example]:
    rows = read_rows("categories.txt", "|")
    members_by_name = {name: members.split(", ") for _, name, members, _, _ in rows}

    def expand_members(name: str) -> Iterator[str]:
        for member in members_by_name[name]:
            yield from expand_members(member[1:]) if member.startswith("@") else [member]

    true_claims: defaultdict[str, set[Claim]] = defaultdict(set)
    false_claims: defaultdict[str, set[Claim]] = defaultdict(set)
    member_domains: defaultdict[str, set[str]] = defaultdict(set)
    claim_domains: defaultdict[Claim, set[str]] = defaultdict(set)
    for domain, name, _, true_text, false_text in rows:
        for claim in parse_claims(true_text):
            claim_domains[claim].add(domain)
        for member in expand_members(name):
            true_claims[member] |= parse_claims(true_text)
            false_claims[member] |= parse_claims(false_text)
            member_domains[member] |= {domain, *OVERLAPPING_DOMAINS.get(domain, ())}
    domain_claims = sorted(
        claim for claim, domains in claim_domains.items() if claim[0] in DOMAIN_RELATIONS and len(domains) == 1
    )

    def sample_claims(claims: set[Claim]) -> list[Claim]:
        return random.sample(sorted(claims), min(len(claims), MAX_CLAIMS_PER_LABEL))

    for member, domains in member_domains.items():
        foreign_claims = [claim for claim in domain_claims if domains.isdisjoint(claim_domains[claim])]
        negatives = sample_claims(false_claims[member] - true_claims[member])
        negatives += random.sample(foreign_claims, CROSS_DOMAIN_CLAIM_COUNT)
        for label, claims in enumerate((negatives, sample_claims(true_claims[member] - false_claims[member]))):
            yield from (Example([Triple(member, *claim)], label) for claim in claims if claim[1] != member)
