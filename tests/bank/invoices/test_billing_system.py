"""Pushing closed invoices to a real HTTP server that has bad days."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from gridtally.app.startup import load_settings, open_books
from gridtally.bank.invoices.tasks import tasks
from tests.centre import at, job, set_clock, site


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.headers["Idempotency-Key"], self.headers["Authorization"], body))
        if status := self.server.answers.pop(0) if self.server.answers else 201:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def billing():
    """Gives its `answers` first, where None hangs up."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.answers = [], []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def prepare(centre, billing, **settings):
    centre.apply(site())
    centre.load(job(1, "2026-01-05T00:00", 10), job(2, "2026-02-05T00:00", 3))
    url = f"http://127.0.0.1:{billing.server_port}/invoices?key=hush"
    section = {"url": url, "token_file": str(centre.write("s3cret\r\n"))} | settings
    (centre.home / "settings.yaml").write_text(yaml.safe_dump({"invoices": section}))


def serve_once(centre, now):
    """A server that has just started, at that time."""
    service = replace(
        centre.service,
        books=set_clock(now, open_books(centre.books.store)),
        settings=load_settings(centre.home / "settings.yaml"),
    )
    [task] = tasks(service)
    task.work()


def test_the_command_retries_with_one_key_and_pushes_only_closed_months(embedded, billing):
    prepare(embedded, billing, retry_seconds=0.01)
    assert "2026-01 is open" in embedded.run("invoice", "2026-01", "--push", status=1).stderr
    embedded.run("close", "2026-01")
    embedded.run("invoice", "2026-01", "--push", "--project", "astro", status=2)
    for refusal in (401, 302):
        billing.answers[:] = [refusal]
        assert f"answered {refusal}" in embedded.run("invoice", "2026-01", "--push", status=1).stderr
    billing.answers[:] = [503] * 6
    embedded.run("invoice", "2026-01", "--push", status=1)
    assert len(billing.received) == 8

    billing.answers[:] = [503, None, 429]
    result = embedded.run("invoice", "2026-01", "--push")
    assert "; pushed " in result.stdout
    assert not any(secret in result.output for secret in ("s3cret", "hush"))
    [(key, authorization, body)] = set(billing.received)
    assert (json.loads(body)["id"], authorization) == (key, "Bearer s3cret")
    assert json.loads(body)["closed_at"].endswith("+00:00")
    [line] = json.loads(body)["lines"]
    assert (line["project"], line["user"], line["charged_hours"]) == ("astro", "ann", 10)
    assert [document["number"] for document in json.loads(body)["invoices"]] == [line["number"]] != [""]
    serve_once(embedded, at("2030-01-01T00:00"))
    assert len(billing.received) == 12


def test_a_server_backs_off_across_restarts_until_the_invoice_is_taken(centre, billing):
    prepare(centre, billing, retry_seconds=10, first_month="2026-01")
    centre.run("close", "2025-12")
    centre.run("close", "2026-01")
    billing.answers[:] = [500, None, 401]
    attempts = []
    for second in (0, 9, 10, 29, 30, 69, 70, 9000):
        serve_once(centre, at("2030-01-01T00:00") + second)
        attempts.append(len(billing.received))
        if second == 30:
            assert "not pushed yet: the billing system" in centre.run("invoice", "2026-01").stderr
    assert attempts == [1, 1, 2, 2, 3, 3, 4, 4]
    assert len(set(billing.received)) == 1
    assert not centre.run("invoice", "2026-01").stderr


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (None, "--push needs"),
        ({"url": "billing.invalid"}, "should start with https://"),
        ({"url": "https://me:pw@billing.invalid"}, "must hold no password"),
        ({"url": "http://billing.invalid", "token_file": "t"}, "clear text"),
    ],
)
def test_settings_that_cannot_work_say_why(embedded, section, cause):
    (embedded.home / "settings.yaml").write_text(yaml.safe_dump({"invoices": section}))
    assert cause in embedded.run("invoice", "2026-01", "--push", status=1).stderr
