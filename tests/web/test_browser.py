"""The real `gridtally serve` on the demo's books, in headless Chromium."""

import csv
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from gridtally.people.sign_in import tasks as web
from gridtally.values.amounts import hours_text
from tests.centre import HEADER, Centre, job
from tests.settings import Settings
from tests.web.stories import MARKUP

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def serving(centre):
    command = [sys.executable, "-m", "gridtally", "--home", centre.home, "serve", "--listen", "127.0.0.1:0"]
    log = centre.folder / "serve.log"
    with log.open("w") as errors:
        server = subprocess.Popen(command, stderr=errors)
    try:
        yield log
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("no chromium on PATH")
    centre = Centre(tmp_path_factory.mktemp("demo"))
    assert "gridtally login" in centre.run("demo").stdout
    row = job(1, int(time.time()) - 7200, 1, user="eve", account=MARKUP)
    centre.run("import", centre.write(f"{HEADER}|JobName\n{row}|<b>{MARKUP}\n"), "--site", "alpine")
    with serving(centre) as log, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield SimpleNamespace(centre=centre, log=log, browser=browser)
    centre.close()


@pytest.fixture
def page(demo):
    """Signed in as the operator. Any console error, or request to another host, fails the test."""
    link = demo.centre.run("login", "--wait", "120").stdout.strip()
    base, secret = link.split("sign-in?code=")
    page, faults = demo.browser.new_page(base_url=base), []
    page.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
    page.goto(link)
    assert page.url == base
    yield page
    page.close()
    assert not faults
    assert secret not in demo.log.read_text()


def test_an_operator_reads_a_balance_filters_jobs_opens_one_and_downloads_them(demo, page, tmp_path):
    centre = demo.centre
    page.get_by_role("link", name="proteins").first.click()
    report = centre.run("--project", "proteins", "-a", "V100", "--english", program="idracct")
    [used] = re.findall(r"Totals? +([\d.]+)", report.stdout)
    balance = page.get_by_role("region", name="Balances").locator("tr", has_text="V100").locator("td")
    assert balance.nth(3).inner_text().replace(",", "") == used
    assert not report.stderr

    page.get_by_role("navigation").get_by_role("link", name="Jobs").click()
    page.get_by_label("Category").select_option("V100")
    page.get_by_label("User").fill("dara")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("user=dara.*category=V100"))
    expected = centre.rows("jobs", "--user", "dara", "--category", "V100")
    links = page.locator("tbody td:first-child a")
    expect(links).to_have_text([row["job_id"] for row in expected[:50]])

    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    download.value.save_as(tmp_path / "jobs.csv")
    with (tmp_path / "jobs.csv").open(newline="", encoding="utf-8-sig") as file:
        downloaded = [(row["key"], row["charged_hours"]) for row in csv.DictReader(file)]
    assert downloaded == [(row["key"], hours_text(row["charges"]["V100"] * 1000)) for row in expected]

    links.first.click()
    expect(page.locator(".steps")).to_contain_text(f"{downloaded[0][1]} h.gpu of V100")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_markup_in_names_is_text_and_every_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/jobs?user=eve")
    expect(page.locator("tbody td").nth(1)).to_have_text(f"<b>{MARKUP}")
    urls = [anchor.get_attribute("href") for anchor in page.locator("header nav a, tbody a").all()]
    page.goto("/projects")
    urls += [page.get_by_role("link", name=name).first.get_attribute("href") for name in (MARKUP, "proteins")]
    for url in urls:
        assert page.goto(url).ok
        assert not page.locator("#x, main b").count(), url
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, url
        assert page.locator(".chart svg").count() == page.locator(".chart table").count()
    assert page.locator(".chart .series path").count()


def test_login_says_how_to_start_a_portal_and_finds_one_whose_port_was_taken(embedded, monkeypatch):
    assert "gridtally serve" in embedded.run("login", status=1).stderr
    with serving(embedded):
        assert embedded.run("login", "--wait", "120").stdout.startswith("http://127.0.0.1:")
    assert "gridtally serve" in embedded.run("login", status=1).stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(web, "DEFAULT_PORT", taken.getsockname()[1])
        [listener] = web.listeners(embedded.service, "admin-secret")
    assert listener.address != f"127.0.0.1:{web.DEFAULT_PORT}"
    assert embedded.run("login").stdout.startswith(f"http://{listener.address}/sign-in?code=")
    assert not web.listeners(replace(embedded.service, settings=Settings(portal={"enabled": False})), "")
