"""What every form guarantees, shown on the raw requests that a browser would send."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gridtally.app.features import FEATURES
from gridtally.web.page import all_pages
from gridtally_probe.wire.usage_pb2 import Reject
from tests.bank.requests.scenes import fill
from tests.centre import Centre, at, job
from tests.ledger.records import record
from tests.settings import Settings
from tests.web.portal import Portal, Shown

GRANT = {"project": "astro", "category": "CPU", "hours": "50", "reason": "a top-up"}
FORMS = [route.path for page in all_pages(FEATURES) for route in page.routes if "POST" in route.methods]


def hidden(page):
    return {field["name"]: field["value"] for field in page.html.select("main form input[type=hidden]")}


def post(visitor, url, data, status, **how):
    response = visitor.client.post(url, data=data, **how)
    assert response.status_code == status, response.text[-1500:]
    return response if status == 303 else Shown(response)


def previewed(visitor, url, values):
    """Returns what the Confirm button would send."""
    return hidden(post(visitor, url, hidden(visitor.open(url)) | values, 200)) | {"step": "confirm"}


def head(centre):
    return centre.books.policy().number


@pytest.fixture
def operator(embedded):
    return Portal(fill(embedded)).visitor()


def test_confirming_many_times_at_once_books_once(embedded, operator):
    confirmation, before = previewed(operator, "/grant", GRANT), head(embedded)
    with ThreadPoolExecutor(4) as pool:
        urls = set(pool.map(lambda _: post(operator, "/grant", confirmation, 303).location, range(4)))
    assert (len(urls), head(embedded)) == (1, before + 1)
    assert "50 h of CPU to astro" in operator.open(urls.pop()).text


def test_only_what_was_previewed_can_be_confirmed(embedded, operator):
    confirmation, before = previewed(operator, "/grant", GRANT), head(embedded)
    for changed in ({"hours": "5000"}, {"reason": "other"}, {"key": "mine"}, {"digest": ""}, {"seal": "é"}):
        assert "not what was previewed" in post(operator, "/grant", confirmation | changed, 409).text
    refund = previewed(operator, "/refund?job=1", {"percent": "100", "reason": "slow"})
    assert "not what was previewed" in post(operator, "/refund?job=2", refund, 409).text
    assert head(embedded) == before


def test_a_change_that_has_grown_since_its_preview_is_previewed_again(embedded, operator):
    incident = {"from": "2026-03-02", "to": "2026-03-02", "percent": "100", "reason": "outage"}
    confirmation = previewed(operator, "/refund", incident)
    embedded.load(job(4, "2026-03-02T11:00", 1, 7))
    before = head(embedded)
    again = post(operator, "/refund", confirmation, 409)
    assert (again.table("Effect")[0]["Refunded hours"], head(embedded)) == ("+207.00", before)
    embedded.run(
        "grant", "add", "--project", "bio", "--category", "CPU", "--hours", 1, "--reason", "unrelated"
    )
    post(operator, "/refund", hidden(again) | {"step": "confirm"}, 303)
    assert embedded.balance()["refunded_hours"] == 207


def test_a_retry_whose_preview_is_outdated_charges_nothing(embedded, operator):
    def set_aside(job_id):
        content = record(job_id, at("2026-03-05T10:00"), 3600).SerializeToString()
        embedded.send(rejects=[Reject(site="north", content_format="UsageRecord", content=content)])

    set_aside(8)
    confirmation = previewed(operator, "/set-aside/retry", {})
    set_aside(9)
    assert "retry of 2 records" in post(operator, "/set-aside/retry", confirmation, 409).text
    assert len(embedded.rows("jobs")) == 3


def test_a_mistake_keeps_the_form_and_marks_its_field(operator):
    token = hidden(operator.open("/grant"))
    for name, typed, cause in [
        ("project", "astor", "astro"),
        ("hours", '"><i id=x>', "Hours:"),
        ("reason", "", "fill this in"),
        ("reason", "x" * 2001, "at most 2,000"),
    ]:
        page = post(operator, "/grant", token | GRANT | {name: typed}, 400)
        assert cause in page.html.select_one("#mistake").text
        assert [field["name"] for field in page.html.select("[aria-invalid]")] == [name]
        kept = {
            field["name"]: field.get("value", field.text) for field in page.html.select("input, textarea")
        }
        assert (kept[name], kept["project"]) == (typed, typed if name == "project" else "astro")
    post(operator, "/grant", token | GRANT | {"reason": "x" * 300_000}, 413)
    changing = post(operator, "/grant", previewed(operator, "/grant", GRANT) | {"step": "change"}, 200)
    assert changing.html.select_one("#hours")["value"] == "50"


def test_no_form_fails_on_odd_values(embedded):
    portal = Portal(fill(embedded))
    embedded.run("request", "hours", 5, "--project", "astro", "--reason", "more")
    odd = ["", "NaN", "1e999", "9999-12-31", "\0", "n[1-", "é" * 300]
    good = GRANT | {"percent": "50", "until": "2026-12-01", "logins": "cy", "target": "bio", "size": "5"}
    subject = f"?project=astro&login=bob&job=1&number={head(embedded)}"
    previews = 0
    for visitor in (portal.visitor(), portal.visitor("leader", "lea")):
        for path in FORMS:
            form = Shown(visitor.client.get(path + subject))
            names = [field["name"] for field in form.html.select(".entry [id][name]")]
            for name, typed in [(name, typed) for name in names for typed in odd]:
                response = visitor.client.post(path + subject, data=good | hidden(form) | {name: typed})
                assert response.status_code in (200, 400, 403), (path, name, typed)
                previews += 'value="confirm"' in response.text
    assert previews > 10


@pytest.mark.parametrize("signed_in_by", ["cookie", "proxy"])
def test_no_form_takes_a_post_from_another_site(tmp_path, signed_in_by):
    secret = tmp_path / "secret"
    secret.touch(0o600)
    secret.write_text("s" * 64)
    sign_on = {"header": "X-User", "secret_file": str(secret), "operators": ["root", "eve"]}
    centre = fill(Centre(tmp_path, Settings(portal={"sign_on": sign_on})))
    portal = Portal(centre)

    def visitor(role, login):
        if signed_in_by == "cookie":
            return portal.visitor(role, login if role == "leader" else None)
        stranger = portal.stranger()
        stranger.client.environ_base |= {"HTTP_X_USER": login, "HTTP_X_GRIDTALLY_PROXY_SECRET": "s" * 64}
        return stranger

    operator, leader = visitor("operator", "root"), visitor("leader", "lea")
    confirmation, before = previewed(operator, "/grant", GRANT), head(centre)
    for headers in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:8000"},
        {"Origin": "null"},
    ):
        post(operator, "/grant", confirmation, 403, headers=headers)
    post(operator, "/grant", previewed(visitor("operator", "eve"), "/grant", GRANT), 403)
    for path in FORMS:
        refusals = [post(person, path, {"step": "confirm"}, 403).text for person in (operator, leader)]
        assert any("portal's own form" in text for text in refusals), path
    assert head(centre) == before
    post(operator, "/grant", confirmation, 303, headers={"Origin": "http://localhost:7480"})
    centre.close()


def test_buttons_show_only_to_those_who_may_use_them(embedded):
    portal = Portal(fill(embedded))
    embedded.run("member", "add", "max", "--project", "astro")
    embedded.load(job(5, "2026-03-04T10:00", 1, user="max"))

    def buttons(*person):
        visitor = portal.visitor(*person)
        pages = [visitor.open(url) for url in ("/project?name=astro", "/job?id=5")]
        return {button.text for page in pages for button in page.html.select(".buttons a")}

    readers = {"Requests", "Members and caps"}
    assert buttons() == readers | {"Grant hours", "Refund", "Move"}
    assert buttons("auditor") == readers
    assert buttons("leader", "lea") == readers | {"Ask for hours", "Ask for time", "Dispute the charge"}
    assert buttons("leader", "max") == buttons("user", "max") == set()


def test_a_leader_who_steps_down_is_not_sent_to_a_page_that_refuses_them(embedded):
    leader = Portal(fill(embedded)).visitor("leader", "lea")
    embedded.run("member", "add", "ann", "--project", "astro", "--role", "leader")
    url = "/members/remove?project=astro&login=lea"
    leader.open(post(leader, url, previewed(leader, url, {}), 303).location, follow_redirects=True)
    assert [row["login"] for row in embedded.rows("member", "list", "--project", "astro")] == ["ann", "bob"]


def test_set_aside_records_are_counted_searched_and_ordered_as_a_whole(centre):
    operator = Portal(fill(centre)).visitor()
    assert "Nothing is set aside." in operator.open("/set-aside").text
    rows = [job(100 + n, "2026-03-04T10:00", 1, user="zoë" if n > 56 else "ann") for n in range(60)]
    centre.load(*(row.replace("cpu=1", "cpu=many") for row in rows), status=1)
    first = operator.open("/set-aside?records.sort=place")
    second = operator.open(first.link("Next"))
    assert [(page.tile("Set aside"), "of 60" in page.text) for page in (first, second)] == [("60", True)] * 2
    listed = first.table("Records set aside") + second.table("Records set aside")
    assert [int(row["Place"].rpartition(":")[2]) for row in listed] == list(range(2, 62))
    assert {row["Id"] for row in listed} == {row["id"] for row in centre.rows("rejects", "list")}
    assert listed[0]["Time"].startswith("2026-")

    assert operator.open("/set-aside?search=ZOË").tile("Matching") == "3"
    assert "None of the 60 records" in operator.open("/set-aside?search=nobody").text
    url = "/set-aside/dismiss?search=zoë"
    confirmation = previewed(operator, url, {"reason": "tests"})
    assert post(operator, url, confirmation, 303).location == post(operator, url, confirmation, 303).location
    assert operator.open("/set-aside").tile("Set aside") == "57"
    centre.run("rejects", "dismiss", "--all", "--reason", "tests")
    assert "60 records had been dismissed" in operator.open("/set-aside").text
