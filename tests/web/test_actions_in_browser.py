"""Each action as its user does it in Chromium, in both modes. The portal's pages can run no script."""

import threading
from urllib.parse import parse_qsl

import pytest
from bs4 import BeautifulSoup
from werkzeug import Response
from werkzeug.serving import make_server

from gridtally_probe.wire.usage_pb2 import Reject
from tests.bank.requests.scenes import fill, site_file
from tests.centre import at, job
from tests.ledger.records import record
from tests.web.browser import PHONE, faults_of

SEND_FORM = """([action, fields]) => {
    const form = Object.assign(document.createElement("form"), {method: "post", action, target: "hidden"});
    for (const [name, value] of Object.entries(fields))
        form.append(Object.assign(document.createElement("input"), {name, value}));
    document.body.appendChild(form).submit();
}"""


@pytest.fixture(scope="module")
def other_site():
    """A page on another port of the host, whose forms carry the visitor's cookies."""
    server = make_server(
        "127.0.0.1", 0, Response("<iframe name=hidden></iframe>", mimetype="text/html"), True
    )
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def act(centre, other_site):
    def through_the_form(page, outsider, clicks, **values):
        """Follows links to a form and confirms it. Returns the texts of the preview and of the entry."""
        url = clicks[0]
        for text in clicks[1:]:  # Drawing the pages on the way would take most of the time.
            url = BeautifulSoup(page.request.get(url).text(), "html.parser").main.find("a", string=text)[
                "href"
            ]
        page.goto(url)
        form_url, before = page.url, centre.books.policy().number
        for name, value in values.items():
            field = page.locator(f"main form [name={name}]")
            field.check() if value is True else field.fill(value)
        page.click("button[value=preview]")
        preview = page.inner_text("main:has(button[value=confirm])")
        fields = page.eval_on_selector("main form", "form => [...new FormData(form)]")
        confirmation = dict(fields) | {"step": "confirm"}

        assert outsider.request.get(form_url).status in (403, 404)
        # With a form of their own, so that only their rights can be the cause of the refusal.
        own_form = BeautifulSoup(outsider.request.get("/members/add?project=bio").text(), "html.parser")
        token = {field["name"]: field["value"] for field in own_form.select("[name=token]")}
        refusal = outsider.request.post(form_url, form=confirmation | token | {"step": "preview"})
        assert refusal.status in (403, 404)
        assert "own form" not in refusal.text()
        if not page.context.pages[1:]:
            page.context.new_page().goto(other_site)
        with page.context.pages[1].expect_response(form_url) as forged:
            page.context.pages[1].evaluate(SEND_FORM, [form_url, confirmation])
        assert forged.value.status == 403
        assert centre.books.policy().number == before

        with page.expect_request(form_url) as sent:
            page.click("button[value=confirm]")
        entry = page.inner_text("main:has(.badge:text-is('booked'))")
        assert page.request.post(form_url, form=dict(parse_qsl(sent.value.post_data))).url == page.url
        assert f"Journal entry {before + 1}" in entry
        assert centre.books.policy().number == before + 1
        return preview, entry

    return through_the_form


def test_a_leader_manages_members_and_asks_and_an_operator_answers(centre, browse, act):
    lea, operator = browse(fill(centre), "leader", "lea", PHONE), browse(centre)
    other_leader, project = browse(centre, "leader", "max"), "/project?name=astro"

    members = [project, "Members and caps"]
    act(lea, other_leader, [*members, "Add members, or change a role"], logins="cy, dee", to="2026-05-31")
    act(lea, other_leader, ["/members?project=astro", "Remove"])
    act(lea, other_leader, ["/members?project=astro", "Set cap"], size="25")
    listed = centre.rows("member", "list", "--project", "astro")
    assert [(row["login"], row["to"], row["caps"]) for row in listed] == [
        ("bob", None, {"CPU": "25%"}),
        ("cy", "2026-05-31", {}),
        ("dee", "2026-05-31", {}),
        ("lea", None, {}),
    ]

    act(lea, other_leader, [project, "Ask for hours"], hours="500", reason="a paper is due")
    act(lea, other_leader, ["/job?id=2", "Dispute the charge"], percent="50", reason="the node was slow")
    act(lea, other_leader, [project, "Ask for time"], until="2026-09-30", reason="a late start")
    hours, dispute, time = (f"Request {row['number']}" for row in centre.rows("request", "list"))
    operator.goto("/requests")
    assert operator.locator("tbody tr").first.inner_text().split("\t")[-4:] == [
        *("+500.00 CPU", "250.00 EUR", "700.00", "1,200.00")
    ]
    act(lea, other_leader, ["/requests", time, "Withdraw"])
    act(operator, lea, ["/requests", dispute, "Decline"], reason="the node was <b>fine</b>")
    preview, _ = act(
        operator, lea, ["/", "1 request to answer", hours, "Approve"], hours="300", reason="what we have"
    )
    assert "+300.00 CPU\t150.00 EUR\t700.00\t1,000.00" in preview
    assert centre.balance()["remaining_hours"] == 1000

    lea.goto("/")
    lea.click(f"text={hours} was approved")
    assert "the node was <b>fine</b>" in lea.inner_text("main:has-text('Answered requests')")


def test_an_operator_grants_refunds_moves_retries_dismisses_and_closes(centre, browse, act):
    operator, auditor = browse(fill(centre)), browse(centre, "auditor")
    centre.load(job(7, "2026-02-04T10:00", 1).replace("cpu=1", "cpu=many"), status=1)
    readable = record(8, at("2026-02-05T10:00"), 3600).SerializeToString()
    centre.send(rejects=[Reject(site="north", content_format="UsageRecord", content=readable)])

    preview, _ = act(operator, auditor, ["/project?name=astro", "Grant hours"], hours="1 500", reason="award")
    assert "+1,500.00" in preview
    preview, _ = act(operator, auditor, ["/job?id=1", "Refund"], percent="40", reason="slow node")
    assert "+40.00" in preview
    act(operator, auditor, ["/job?id=2", "Move"], target="bio", reason="wrong account")
    assert centre.balance()["remaining_hours"] == 2440

    operator.goto("/close")
    operator.click("button[value=preview]")
    assert "2 records are set aside" in operator.inner_text("main:has-text('Obstacles')")
    assert not operator.locator("button[value=confirm]").count()
    act(operator, auditor, ["/set-aside", "Retry these"])
    [unreadable] = centre.rows("rejects", "list")
    act(operator, auditor, ["/set-aside", unreadable["id"], "Dismiss"], reason="a test job")
    assert (centre.rows("rejects", "list"), len(centre.rows("jobs"))) == ([], 4)

    preview, _ = act(operator, auditor, ["/operations", "Close a month"], force=True)
    [invoice] = centre.rows("invoice", "2026-02", "--project", "astro")
    assert invoice["status"] == "closed"
    assert f"{invoice['amount']:.2f} EUR" in preview


def test_a_preview_a_mistake_and_a_long_queue_are_accessible_and_fit_a_phone(embedded, browse):
    long = "a_name_without_any_space_" * 3
    fill(embedded).apply(site_file(projects=site_file()["projects"] | {long: {}}))
    asking = ("--project", long, "--category", "CPU", "--until", "2026-12-31", "--reason", long)
    embedded.run("request", "hours", 2_500_000, *asking)
    page = browse(embedded, viewport=PHONE)
    page.goto("/requests")
    faults = faults_of(page)
    page.goto(f"/request/approve?number={embedded.books.policy().number}&hours=many&reason={long}")
    page.click("button[value=preview]")
    page.wait_for_selector("#mistake")
    faults += faults_of(page)
    page.fill("#hours", "2,000,000")
    page.click("button[value=preview]")
    page.wait_for_selector("button[value=confirm]")
    assert not faults + faults_of(page)
