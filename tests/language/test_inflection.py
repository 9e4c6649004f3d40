import pytest

from kbtools.language.inflection import lemmatize_verb, load_spacy_table, singularize_noun


@pytest.mark.parametrize("base_form", [singularize_noun, lemmatize_verb])
def test_base_form_is_idempotent(base_form):
    words = sorted(load_spacy_table("lemma_lookup"))[::7]
    assert [word for word in words if base_form(base_form(word)) != base_form(word)] == []


@pytest.mark.parametrize(
    "pair",
    "hagfishes:hagfish buildings:building cookies:cookie movies:movie shelves:shelf leaves:leaf knives:knife "
    "children:child women:woman teeth:tooth people:person bacteria:bacterium viruses:virus buses:bus horses:horse "
    "tomatoes:tomato shoes:shoe flies:fly ties:tie eggs:egg quokkas:quokka statins:statin selfies:selfie emus:emu "
    "headaches:headache crises:crisis diseases:disease doses:dose bases:base roses:rose lenses:lens".split(),
)
def test_plural_has_its_singular(pair):
    plural, singular = pair.split(":")
    assert singularize_noun(plural) == singularize_noun(singular) == singular


@pytest.mark.parametrize(
    "word", "painting bore species glasses gas genus anus stamina data was its https boss specimen diabetes".split()
)
def test_word_that_is_not_a_plural_is_unchanged(word):
    assert singularize_noun(word) == word


@pytest.mark.parametrize(
    "pair", "goes:go watches:watch singing:sing hoping:hope running:run eaten:eat tried:try james:james".split()
)
def test_verb_form_has_its_infinitive(pair):
    form, infinitive = pair.split(":")
    assert lemmatize_verb(form) == infinitive
