"""Every relative link leads to a file and a heading that exist, and every page can be reached."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, tokens_of


def links_in(page):
    """The file and the anchor of each relative link or image."""
    inline = (child for token in tokens_of(page) for child in token.children or ())
    targets = (urlsplit(url) for each in inline if (url := each.attrGet("href") or each.attrGet("src")))
    return [
        ((page.parent / (url.path or page.name)).resolve(), url.fragment) for url in targets if not url.scheme
    ]


def anchors_in(page):
    """As GitHub makes them."""
    headings = (text.content for tag, text in pairwise(tokens_of(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links_in(page)
        if not file.exists() or (anchor and anchor not in anchors_in(file))
    ]

    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *pages = (page.resolve() for page in PAGES)

    assert set(pages) - {file for file, _ in links_in(readme)} == set()


def test_the_files_that_pages_name_exist():
    folders = "tests|benchmarks|faults|deploy|differential|src|web|\\.ci"
    named = {
        path for page in PAGES for path in re.findall(rf"[` ]((?:{folders})/\w[\w/.-]*\w)", page.read_text())
    }

    assert named
    assert [path for path in named if not any((base / path).exists() for base in (ROOT, ROOT / "web"))] == []
