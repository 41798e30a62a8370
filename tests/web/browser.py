"""A centre's portal in headless Chromium. One browser serves all the tests of a file.

def test_a_leader_sees_their_project(centre, browse):
    page = browse(centre, "leader", "ann")  # A Playwright page, signed in. Without a role, as the operator.
    page.goto("/projects")
    assert not faults_of(page)
"""

import shutil
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
PATIENCE_MS = 120_000

_LAYOUT_FAULTS = """() => {
    const width = document.documentElement.clientWidth, faults = [];
    if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
    for (const region of document.querySelectorAll(".scroll")) {
        if (region.closest("details")) continue;
        const label = region.getAttribute("aria-label");
        if (width < 500 && region.scrollWidth > region.clientWidth + 1)
            faults.push(`the table ${label} scrolls sideways`);
        for (const cell of region.querySelectorAll("td:not(:empty)"))
            if (!cell.checkVisibility() || cell.scrollWidth > cell.clientWidth + 1)
                faults.push(`the table ${label} hides or cuts ${cell.textContent}`);
    }
    for (const value of document.querySelectorAll(".tiles .value")) {
        const text = new Range();
        text.selectNodeContents(value);
        const lines = new Set([...text.getClientRects()].map(part => Math.round(part.top)));
        if (/^[0-9,.]+$/.test(value.textContent) && lines.size > 1)
            faults.push(`a tile cuts ${value.textContent} in two`);
    }
    return faults;
}"""
# A chart's drawing is hidden from screen readers, which get its figures, and has many elements to go through.
_ACCESSIBILITY_FAULTS = """async () => {
    const options = {resultTypes: ["violations"], preload: false, selectors: false, iframes: false};
    const {violations} = await axe.run({exclude: ["svg[aria-hidden=true] > *"]}, options);
    return violations.filter(violation => ["serious", "critical"].includes(violation.impact))
        .map(violation => `${violation.help}: ${violation.nodes[0].html.slice(0, 200)}`);
}"""


@pytest.fixture(scope="module")
def chromium():
    """Playwright keeps an event loop running, which other files' tests must not inherit."""
    from playwright.sync_api import expect, sync_playwright

    if not CHROMIUM:
        pytest.skip("no chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@contextmanager
def served(centre):
    """Yields the centre's Portal, which a thread of this process serves at its `url`."""
    from werkzeug.serving import make_server

    from tests.web.portal import Portal

    server = make_server("127.0.0.1", 0, lambda *request: portal.app(*request), threaded=True)
    portal = Portal(centre, f"http://127.0.0.1:{server.server_port}")
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield portal
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture
def browse(chromium):
    """A request to another host, or anything that the Content-Security-Policy blocks, fails the test."""
    portals, faults = {}, []

    def signed_in(centre, role=None, login=None, viewport=DESKTOP):
        if centre not in portals:
            portals[centre] = stack.enter_context(served(centre))
        portal = portals[centre]
        page = stack.enter_context(chromium.new_context(base_url=portal.url, viewport=viewport)).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(portal.url) or faults.append(request.url))
        link = urlsplit(portal.link(role and portal.token(role, login)))
        page.request.get(f"{link.path}?{link.query}", max_redirects=0)
        return page

    with ExitStack() as stack:
        yield signed_in
    assert not faults


def layout_faults(page):
    """Lists what scrolls sideways, and the cells that are hidden or cut, at the page's present size."""
    return page.evaluate(_LAYOUT_FAULTS)


def accessibility_faults(page):
    """Lists what axe-core finds serious or critical."""
    from axe_playwright_python.base import AXE_SCRIPT

    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    return page.evaluate(_ACCESSIBILITY_FAULTS)


def faults_of(page):
    return layout_faults(page) + accessibility_faults(page)
