"""The real `gridtally serve` on the demo's books, in headless Chromium."""

import csv
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from gridtally.people.sign_in import tasks as web
from gridtally.values.amounts import hours_text
from tests.centre import Centre
from tests.settings import Settings
from tests.web.browser import PHONE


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
def demo(tmp_path_factory, chromium):
    centre = Centre(tmp_path_factory.mktemp("demo"))
    assert "gridtally login" in centre.run("demo").stdout
    with serving(centre) as log:
        yield SimpleNamespace(centre=centre, log=log, browser=chromium)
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
    assert balance.nth(2).inner_text().replace(",", "") == used
    assert not report.stderr

    page.get_by_role("navigation", name="Pages").get_by_role("link", name="Jobs").click()
    page.get_by_label("Category").select_option("V100")
    page.get_by_label("User", exact=True).fill("dara")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("user=dara.*category=V100"))
    expected = centre.rows("jobs", "--user", "dara", "--category", "V100")
    links = page.locator("tbody td:first-child a")
    expect(links).to_have_text([row["job_id"] for row in expected[:50]])

    with page.expect_download() as download:
        page.get_by_role("link", name="CSV", exact=True).click()
    download.value.save_as(tmp_path / "jobs.csv")
    with (tmp_path / "jobs.csv").open(newline="", encoding="utf-8-sig") as file:
        downloaded = [(row["key"], float(row["charged_hours"])) for row in csv.DictReader(file)]
    assert downloaded == [(row["key"], round(row["charges"]["V100"] / 3600, 6)) for row in expected]

    links.first.click()
    expect(page.locator(".steps")).to_contain_text(
        f"{hours_text(expected[0]['charges']['V100'] * 1000)} h.gpu of V100"
    )
    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")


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
