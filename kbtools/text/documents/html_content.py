"""Finding the main content of a web page, from its landmarks, its class names and the density of its links."""

import re

from lxml.html import HtmlElement

MAX_BOILERPLATE_SHARE = 0.5  # Of a page's prose. A wrapper may be called "has-sidebar" and hold the whole article.
MIN_MENU_LINK_DENSITY = 0.8
MAX_CELL_LENGTH = 1000  # Characters. A table with a longer cell lays out the page.
MAX_LINK_TEXT_LENGTH = 300

_NON_TEXT_TAGS = """head title script style noscript template svg math canvas iframe object embed audio video select
textarea button label dialog nav aside footer menu del s strike rt rp""".split()
_ROLES = frozenset(
    "navigation banner contentinfo complementary search menu menubar toolbar dialog alertdialog doc-noteref "
    "doc-backlink doc-bibliography doc-toc doc-pagebreak".split()
)
_NAMES = frozenset(
    """nav navbar navbox navigation menu breadcrumb breadcrumbs sidebar footer masthead toc pagination pager cookie
    cookies consent banner ad ads advert advertisement promo share sharing social related comments newsletter subscribe
    popup modal skip byline editsection headerlink hatnote noprint references reflist catlinks copyright""".split()
)
_HIDDEN_CLASSES = frozenset({"sr-only", "visually-hidden", "screen-reader-text"})
_HIDDEN_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+")
_CONTAINER_TAGS = ("div", "section", "ul", "ol", "p", "table", "span", "sup", "a", "form", "header")
_INSIDE_ITEM = "ancestor::li | ancestor::td | ancestor::dd"
HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")


def select_main_content(root: HtmlElement) -> HtmlElement:
    """The element that holds the page's text, pruned in place of everything else."""
    for element in list(root.iterdescendants()):
        if _is_never_content(element):
            _erase(element)
    landmarks = root.xpath("//main | //*[@role='main']")
    content = max(landmarks, key=_count_characters, default=root)
    if not _count_characters(content):
        content = root
    prose_length = _count_prose_characters(content)
    for element in list(content.iterdescendants(*_CONTAINER_TAGS)):
        if _is_named_boilerplate(element):
            share = _count_prose_characters(element) / max(1, prose_length)
            is_wrapper = share > MAX_BOILERPLATE_SHARE and element.xpath(".//p[2] | .//h1 | .//article")
            if share < 1 and not is_wrapper:
                _erase(element)
        elif element.tag in ("div", "ul", "ol", "p") and not element.xpath(_INSIDE_ITEM) and _is_menu(element):
            _erase(element)
    for table in list(filter(is_layout_table, content.iter("table"))):
        for cell in filter(_is_menu, table.xpath("(tr | */tr)/td")):
            _erase(cell)
    return content


def _erase(element: HtmlElement) -> None:
    """`drop_tree` would copy the text that follows, which lxml refuses if it has a control character."""
    element.clear(keep_tail=True)
    element.tag = "span"


def get_table_rows(table: HtmlElement) -> list[HtmlElement]:
    return table.xpath("(tr | thead/tr | tbody/tr | tfoot/tr)[td or th]")


def is_layout_table(table: HtmlElement) -> bool:
    rows = get_table_rows(table)
    if len(rows) < 2 or table.get("role") == "presentation" or all(len(row) < 2 for row in rows):
        return True
    if table.xpath("(tr | */tr)/th"):
        return False
    has_long_cell = any(len(cell.text_content()) > MAX_CELL_LENGTH for row in rows for cell in row)
    return has_long_cell or bool(table.xpath(".//table | .//h1 | .//h2 | .//h3"))


def _is_never_content(element: HtmlElement) -> bool:
    if element.tag in _NON_TEXT_TAGS or element.get("role") in _ROLES:
        return True
    if element.tag == "header":  # An article's header has its title, and the page's header has the site's name.
        return not element.xpath("ancestor::article | ancestor::main | ancestor::section") and bool(
            element.xpath(".//a | .//nav | //main//h1 | //article//h1") or not element.xpath(".//h1")
        )
    is_hidden = element.get("hidden") is not None or element.get("aria-hidden") == "true"
    has_hidden_class = not _HIDDEN_CLASSES.isdisjoint(element.get("class", "").split())
    return is_hidden or has_hidden_class or bool(_HIDDEN_STYLE.search(element.get("style", "")))


def _is_named_boilerplate(element: HtmlElement) -> bool:
    names = element.get("class", "")
    # A section's or an anchor's id is often made from its heading, such as "social-behavior".
    first_child = element[0].tag if len(element) else None
    if element.tag not in ("section", "span", "a") and first_child not in HEADING_TAGS:
        names += " " + element.get("id", "")
    if "header" in names.split() or "site-header" in names:
        return not element.xpath(".//h1 | .//h2")
    return not _NAMES.isdisjoint(part.lower() for part in _NAME_PART.findall(names))


def _is_menu(element: HtmlElement) -> bool:
    """Whether `element` is little but links. A list that follows a paragraph or a subheading is content."""
    links = element.xpath(".//a[@href]")
    if not links or any(_count_characters(link) > MAX_LINK_TEXT_LENGTH for link in links):
        return False
    text = element.text_content().strip()
    link_length = sum(map(_count_characters, links))
    if link_length < MIN_MENU_LINK_DENSITY * _count_characters(element) or text.endswith((".", ":")):
        return False
    if all(link.get("href").startswith("#") for link in links):
        return True
    previous = element.getprevious()
    is_list = element.tag in ("ul", "ol") or bool(element.xpath("ul | ol"))
    return not (is_list and previous is not None and previous.tag in ("p", *HEADING_TAGS[1:]))


def _count_characters(element: HtmlElement) -> int:
    return sum(map(str.isalnum, element.text_content()))


def _count_prose_characters(element: HtmlElement) -> int:
    return sum(len(text.strip()) for text in element.xpath(".//text()[not(ancestor::a[@href])]"))
