"""A table is read where its meaning is certain, and otherwise refused with the remedy."""

import openpyxl
import pytest

import kbtools
from kbtools import KBToolsError
from kbtools.core.accounting import collect_notices


@pytest.fixture
def load_rows(write_file):
    """Load a TSV file whose rows are given with bars for tabs."""
    return lambda *rows, **options: kbtools.load(write_file("kb.tsv", "\n".join(rows).replace("|", "\t")), **options)


@pytest.mark.parametrize(
    "rows",
    [
        ["name|color|habitat", "frog|green|pond", "bee|yellow|hive"],
        ["country|capital|currency", "France|Paris|euro", "Japan|Tokyo|yen"],
        ["word|synonym|antonym", "big|large|small", "hot|warm|cold"],
        ["Drug|Class|Maker|Launched", "aspirin|NSAID|Bayer|1899", "ibuprofen|NSAID|Boots|1969"],
        ["animal|legs|home", "ant|6|nest", "bee|6|hive", "cow|4|barn"],
        ["relation|tail|score", "IsA|insect|0.9", "MadeOf|milk|0.5"],
        ["owl|eat|mice|0", "owl|eat|grass|1", "owl|has|talons|0"],
        ["source|target|interaction", "TP53|MDM2|binds"],
        ["otter|kelp", "bee|hive"],
        ["head|weight|tall|weight", "bee|IsA|insect|2.5", "ant|HasA|legs|1"],
        ["animal|sentence|class|weight", "bee|IsA|insect|2.5", "ant|HasA|legs|1"],
    ],
)
def test_ambiguous_table_is_an_error_that_names_columns(load_rows, rows):
    with pytest.raises(KBToolsError, match="--columns"):
        load_rows(*rows)


@pytest.mark.parametrize(
    "rows",
    [
        ["owl|eats|mice", "bee|makes|honey"],
        ["Ada|born in|London", "Oslo|capital_of|Norway"],
        ["Q1|P31|Q5", "Q2|P17|Q6"],
        ["owl|prey|mouse", "owl|home|barn"],
        ["name|UsedFor|calling", "bee|IsA|insect"],
        ["neem oil|treats|mildew", "bee|IsA|insect", "ant|IsA|insect"],
    ],
)
def test_first_row_is_a_fact_given_evidence(load_rows, rows):
    assert ["|".join(triple) for triple in load_rows(*rows)] == rows


@pytest.mark.parametrize("header", ["0|1|2", "V1|V2|V3", "_c0|_c1|_c2"])
def test_default_header_is_not_a_fact(load_rows, header):
    assert list(load_rows(header, "bee|makes|honey")) == [("bee", "makes", "honey")]


def test_default_header_with_an_index_column_is_not_a_fact(load_rows):
    assert list(load_rows("|0|1|2", "0|bee|makes|honey", "1|cow|makes|milk"))[1] == ("cow", "makes", "milk")


@pytest.mark.parametrize(
    ("rows", "expected_weights"),
    [
        (["Ada|visited|Paris|1840", "Ada|visited|Turin|1842"], [1, 1]),
        (["bee|IsA|insect|2019", "ant|IsA|insect|2021"], [1, 1]),
        (["Ada|visited|Paris|24", "Ada|visited|Turin|48"], [1, 1]),
        (["Ada|visited|Paris|0.5", "Ada|visited|Turin|2"], [0.5, 2]),
        (["bee|IsA|insect|3", "ant|IsA|insect|2"], [3, 2]),
    ],
)
def test_unnamed_year_or_id_is_not_a_weight(load_rows, rows, expected_weights):
    with collect_notices() as notices:
        kb = load_rows(*rows)
    assert kb.weights.tolist() == expected_weights
    assert ("column_4" in kb.extras) == (expected_weights == [1, 1]) == bool(notices)


@pytest.mark.parametrize(
    ("column", "true_value", "false_value"),
    [
        ("label", "1", "0"),
        ("Label", "TRUE", "FALSE"),
        ("is_true", "yes", "no"),
        ("is_negative", "0", "1"),
        ("label", "", "-1"),
    ],
)
def test_row_marked_as_false_is_not_a_fact(load_rows, column, true_value, false_value):
    kb = load_rows(f"subject|predicate|object|{column}", f"owl|hunt|mouse|{true_value}", f"owl|eat|grass|{false_value}")
    assert list(kb) == [("owl", "hunt", "mouse")]


def test_label_column_of_classes_excludes_no_row(load_rows):
    assert len(load_rows("head|relation|tail|label", "a|r|b|0", "a|r|c|1", "a|r|d|2")) == 3


def test_file_of_false_rows_holds_no_facts(load_rows):
    with pytest.raises(KBToolsError, match="no facts"):
        load_rows("IsA|bee|mammal|0", "CapableOf|stone|sing|0")


@pytest.mark.parametrize(("role", "tails"), [("label", ["grass"]), ("negated", ["mice"]), ("-", ["mice", "grass"])])
def test_columns_gives_the_meaning_of_a_flag(load_rows, role, tails):
    kb = load_rows("owl|eat|mice|0", "owl|eat|grass|1", columns=f"head,relation,tail,{role}")
    assert [triple.tail for triple in kb] == tails


def test_read_labelled_accepts_labels_of_any_relations(write_file):
    file = write_file("test.txt", "owl\t_eats\tmice\t1\nowl\t_eats\tgrass\t-1\n")
    assert [is_true for _, is_true in kbtools.read_labelled(file)] == [True, False]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (["Source|Target|Type|Id|Label|Weight", "Ada|Ben|Undirected|0||3"], None),
        (["source|target|weight", "Ada|Ben|3"], None),
        (["source|target|note|weight", "Ada|Ben|colleagues|3"], "relation=-"),
        (["Ada|Ben|3"], "head,tail,weight"),
    ],
)
def test_edges_with_no_label_get_a_neutral_relation(load_rows, rows, columns):
    kb = load_rows(*rows, columns=columns)
    assert (list(kb), kb.weights.tolist()) == ([("Ada", "RelatedTo", "Ben")], [3])


@pytest.mark.parametrize(
    ("text", "expected"), [("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1,234", 1.234), ("2,5E-3", 0.0025)]
)
def test_weight_separators_are_parsed_beside_semicolons(write_file, text, expected):
    file = write_file("kb.csv", f"head;relation;tail;weight\nbee;IsA;insect;{text}\n")
    assert kbtools.load(file).weights.tolist() == [expected]


def test_point_among_decimal_commas_is_an_error(write_file):
    with pytest.raises(KBToolsError, match=r"line 3.*decimals or thousands"):
        kbtools.load(write_file("kb.csv", "head;relation;tail;weight\na;IsA;b;2,5\nc;IsA;d;1.234\n"))


def test_file_path_is_not_a_conceptnet_uri(load_rows):
    rows = ["/c/Users/kim/docs|IsA|directory", "/c/src/main|IsA|directory", "/c/en/ice_cream/n|IsA|food"]
    assert [triple.head for triple in load_rows(*rows)] == ["/c/Users/kim/docs", "/c/src/main", "ice cream"]


def test_skipped_sheet_is_reported(run_cli, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["head", "relation", "tail"])
    workbook.active.append(["cat", "IsA", "pet"])
    workbook.create_sheet("more").append(["aspirin", "treats", "pain"])
    workbook.save(tmp_path / "kb.xlsx")
    assert 'left out 1 row: only the sheet "Sheet" is read, not "more"' in run_cli("export", "kb.xlsx").err
