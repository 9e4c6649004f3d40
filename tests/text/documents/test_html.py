import pytest

import kbtools

PAGE = """<!DOCTYPE html><html><head><title>Otter - Wiki</title><script>let a = "Not text.";</script></head>
<body class="has-sidebar"><a class="skip-link" href="#content">Skip to content</a>
<header><h1><a href="/">Wiki</a></h1><p>The free site.</p></header>
<div id="cookieBanner"><p>We use cookies.</p><button>Accept</button></div>
<div><a href="/a">Home</a> | <a href="/b">About us</a></div>
<div class="wrapper with-sidebar"><div id="content">
<h1>Otter<span class="mw-editsection">[<a href="/edit">edit</a>]</span></h1>
<table class="infobox"><tr><th colspan="2">Otter</th></tr>
<tr><th>Class:</th><td>Mammalia</td></tr><tr><th>Range</th><td>Europe<br>Asia</td></tr></table>
<p>Otters are <a href="/m">mammal</a>s.<sup class="reference"><a href="#c1">[1]</a></sup> A territory
covers 5 km<sup>2</sup>.<span style="display: none">Hidden.</span></p>
<section id="social-behavior"><h2>Diet</h2><p>They eat:</p>
<ul><li><a href="/f">fish</a></li><li><a href="/c">crabs</a></li></ul></section>
<table><tr><th>Species<th>Water<th>Food<tr><td>Sea otter<td rowspan="2">salt<td>urchins
<tr><td>Marine otter<td>&mdash;</table>
<pre>code = True</pre><ol class="references"><li>Lee, Otters of the World.</li></ol></div>
<div class="sidebar"><p>Subscribe today.</p></div></div><footer><p>All rights reserved.</p></footer></body></html>"""


def read_texts(path):
    return [sentence.text for sentence in kbtools.read_sentences([path])]


def test_boilerplate_is_removed_and_content_is_kept(write_file):
    sentences = kbtools.read_sentences([write_file("page.html", PAGE)])
    assert [(sentence.text, sentence.heading, sentence.line) for sentence in sentences] == [
        ("Otter; Class: Mammalia; Range: Europe, Asia", "Otter", 8),
        ("Otters are mammals.", "Otter", 10),
        ("A territory covers 5 km².", "Otter", 10),
        ("They eat:", "Diet", 12),
        ("fish", "Diet", 13),
        ("crabs", "Diet", 13),
        ("Sea otter; Water: salt; Food: urchins", "Diet", 14),
        ("Marine otter; Water: salt", "Diet", 15),
    ]


@pytest.mark.parametrize(
    "page",
    [
        "<html><head><style>p {color: red}</style></head><body><p>Otters are <b>mammals</b>.</p></body></html>",
        "Otters are mammals.",
        '<?xml version="1.0" encoding="utf-8"?><html><body><div>Otters are<br/>mammals.</div></body></html>',
        '<form><table><tr><td><a href="/">Home</a></td></tr><tr><td><p>Otters are mammals.</td></tr></table></form>',
        '<div class="page social">Otters are mammals.</div>',
        "<nav>Home</nav>\x0bOtters are mammals.",
        "<p>Outside.</p><main><p>Otters are mammals.</p></main>",
    ],
)
def test_one_paragraph_page_gives_its_sentence(write_file, page):
    assert read_texts(write_file("page.html", page)) == ["Otters are mammals."]


def test_declared_encoding_is_used(write_file):
    page = '<meta charset="iso-8859-1"><p>A café sells “tea”.</p>'.encode("cp1252")
    assert read_texts(write_file("page.htm", page)) == ["A café sells “tea”."]


def test_deep_nesting_is_an_error_and_not_a_truncated_page(write_file):
    with pytest.raises(kbtools.KBToolsError, match=r"page\.html: the HTML parser stopped"):
        read_texts(write_file("page.html", "<div>" * 20_000 + "Otters swim."))


def test_external_entity_is_not_read(write_file):
    secret = write_file("secret.txt", "Classified.").resolve()
    page = f'<!DOCTYPE html [<!ENTITY file SYSTEM "{secret.as_uri()}">]><p>Otters swim. &file;</p>'
    assert "Classified" not in " ".join(read_texts(write_file("page.xhtml", page)))
