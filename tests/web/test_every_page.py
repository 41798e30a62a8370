"""These checks find the pages by themselves, so a new page is covered once its feature is listed."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from gridtally.app.features import FEATURES
from gridtally.web.page import all_pages
from tests.centre import HEADER, Centre, job
from tests.web.browser import DESKTOP, PHONE, accessibility_faults, faults_of, layout_faults
from tests.web.portal import Portal
from tests.web.stories import fill

LONG = "a_name_without_any_space_" * 4
TILE = '<div class="card"><dt>Hours</dt><dd class="value">1,393,977,000</dd></div>'
CALLERS = [(None, None), ("auditor", None), ("leader", "ann"), ("user", "bob"), ("user", "newcomer")]


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    centre = fill(Centre(tmp_path_factory.mktemp("books")))
    rows = [
        f"{job('910000_2', '2026-03-07T01:00', 2, 220)}|{LONG}",
        f"{job(14, '2026-03-08T01:00', 50, 99_999, user=LONG, account=LONG)}|{LONG}",
    ]
    rows[0] = rows[0].replace("910000_2|910000_2", "910000_2|910002")
    centre.run("import", centre.write("\n".join([f"{HEADER}|JobName", *rows, ""]), ".sacct"))
    centre.run("refund", "--job", "2", "--reason", LONG)
    now = centre.books.now()
    centre.books.now = lambda: now  # The story's clock would end with the first test.
    yield centre
    centre.close()


def reachable(visitor):
    """Returns one answer for each path that links lead to. Every link must work for whoever is shown it."""
    shown, waiting = {}, ["/"]
    while waiting:
        url = waiting.pop(0)
        if (path := urlsplit(url).path) not in shown:
            response = visitor.client.get(url, follow_redirects=True)
            assert response.status_code == 200, f"{url}: {response.text[-800:]}"
            shown[path] = (url, response)
            if response.mimetype == "text/html":
                links = re.findall(r'<a [^>]*href="(/[^"]*)"', response.text)
                waiting += map(html.unescape, links)
    # A page without the portal's frame is a document to save, such as an invoice.
    return {url: response for url, response in shown.values() if b'id="pages"' in response.data}


def test_every_page_of_every_role_is_accessible_and_fits_a_desktop_and_a_phone(books, browse):
    checked, faults = set(), []
    for role, login in CALLERS:
        pages, page = reachable(Portal(books).visitor(role, login)), browse(books, role, login)
        listed = {
            entry.routes[0].path
            for entry in all_pages(FEATURES)
            if entry.label and (role or "operator") in entry.roles
        }
        assert listed <= {urlsplit(url).path for url in pages}
        for url, response in pages.items():
            # The checker is slow, so it sees a page again only for another heading or kind of element.
            body = response.text.partition("<main")[2]
            headings = re.findall(r"<h2>([^<]*)", body)
            elements = re.findall(r'<(\w+)(?: [^>]*?class="([^"]*)")?', body)
            kinds = {(urlsplit(url).path, kind) for kind in (*headings, *elements)}
            if kinds <= checked:
                continue
            checked |= kinds
            page.goto(url)
            assert not page.locator("#x").count(), f"{url} shows a name as markup"
            for viewport in (DESKTOP, PHONE):
                page.set_viewport_size(viewport)
                faults += [f"{url} for {role} at {viewport['width']}: {fault}" for fault in faults_of(page)]
    assert not faults


def test_the_checks_notice_a_page_that_is_too_wide_or_has_no_labels(chromium):
    page = chromium.new_page(viewport=PHONE)
    page.set_content(f"<p>{LONG}</p><input>")
    assert layout_faults(page) == ["the page scrolls sideways"]
    assert any("must have labels" in fault for fault in accessibility_faults(page))
    page.set_content(f'<dl class="tiles">{TILE * 9}</dl>')
    page.add_style_tag(content=".value { width: 2em; overflow-wrap: anywhere }")
    assert "a tile cuts 1,393,977,000 in two" in layout_faults(page)
    page.close()


def test_a_tile_grows_with_its_figure(books, browse):
    page = browse(books)
    page.goto("/operations")
    page.locator(".tiles").evaluate("(tiles, html) => tiles.innerHTML = html", TILE * 9)
    for viewport in (DESKTOP, PHONE):
        page.set_viewport_size(viewport)
        assert not layout_faults(page)


def test_a_bad_filter_keeps_the_form_of_every_page_that_has_one_and_marks_the_field(books):
    operator, forms = Portal(books).visitor(), 0
    for url in reachable(operator):
        for field in operator.open(url).html.select("form.filters input[type=date]")[:1]:
            parts = urlsplit(url)
            query = dict(parse_qsl(parts.query)) | {field["name"]: "soon"}
            response = operator.client.get(parts.path, query_string=query)
            if 'aria-label="Filters"' in response.text:
                forms += 1
                assert response.status_code == 400, url
                assert re.search(r'aria-invalid="true"[^>]* value="soon"', response.text), url
    assert forms >= 3
