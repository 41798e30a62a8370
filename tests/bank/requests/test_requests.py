"""Leaders ask, and operators answer."""

import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from gridtally.api.local import LocalClient
from gridtally.bank.notifications.service.notifier import Notifier
from gridtally.bank.requests import rules
from gridtally.bank.requests.service import deciding
from gridtally.bank.requests.tasks import tasks
from gridtally.ledger.context import Caller
from gridtally.ledger.journal import decisions
from gridtally_probe.errors import InputError
from gridtally_probe.wire import requests_pb2 as wire
from tests.api.rig import as_person, token
from tests.bank.notifications.test_notifications import OPS, MailServer, Office
from tests.bank.requests.scenes import NOW, fill, site_file
from tests.centre import Centre, at, grant, job, set_clock
from tests.exchange.federation.rig import Grid

WHY = ("--reason", "a paper is due")
ASTRO = ("--project", "astro")


def ask(centre, *arguments, **how):
    return int(re.search(r"Journal entry (\d+)", centre.run("request", *arguments, *WHY, **how).stdout)[1])


def listed(centre, number, **how):
    [row] = [row for row in centre.rows("request", "list", **how) if row["number"] == number]
    return row


def effect(row):
    return row["effect_hours"], row["amounts"], row["before_hours"], row["after_hours"]


def left(centre, date="2026-03-10"):
    return centre.balance(date)["remaining_hours"]


def test_each_kind_of_request_has_the_effect_that_the_queue_showed(centre):
    lea = as_person(fill(centre), "lea", "leader")
    hours, dispute = (
        ask(centre, "hours", 500, *ASTRO, **lea),
        ask(centre, "dispute", 2, "--percent", 50, **lea),
    )
    assert effect(listed(centre, hours)) == (500, {"EUR": 250}, 700, 1200)
    assert effect(listed(centre, dispute)) == (100, {"EUR": 50}, 700, 800)

    centre.run("request", "approve", dispute, "--reason", "the node was slow")
    assert left(centre) == 800
    for _ in range(2):
        centre.run("request", "approve", hours, "--hours", 300, "--reason", "what we can spare")
    assert left(centre) == 1100

    time = ask(centre, "time", "2026-09-30", *ASTRO, **lea)
    assert effect(listed(centre, time)) == (1100, {"EUR": 550}, 0, 1100)
    centre.run("request", "approve", time, "--until", "2026-08-31", *WHY)
    centre.apply(site_file(title="North"))
    assert (left(centre), left(centre, "2026-08-31")) == (1100, 1100)
    assert not centre.rows("balance", "--at", "2026-09-01", *ASTRO)

    answered = listed(centre, hours, **lea)
    assert (answered["state"], answered["answer_reason"]) == ("approved", "what we can spare")
    history = [row["summary"] for row in centre.rows("journal", *ASTRO, **lea)]
    assert "astro asks for 500 h more of CPU" in history
    assert all(any(f"request {n} approved" in line for line in history) for n in (hours, dispute, time))
    centre.run("verify")


def test_more_time_follows_earlier_extensions_and_revives_a_grant_that_has_ended(embedded):
    centre = fill(embedded)
    assert (
        "until 2026-06-30 already"
        in centre.run("request", "time", "2026-05-01", *ASTRO, *WHY, status=1).stderr
    )
    for until in ("2026-07-31", "2026-08-31"):
        centre.run("request", "approve", ask(centre, "time", until, *ASTRO), *WHY)
    assert left(centre, "2026-08-15") == 700
    set_clock(at("2026-09-10T12:00"))
    assert "say until when" in centre.run("request", "hours", 5, *ASTRO, *WHY, status=1).stderr
    number = ask(centre, "time", "2026-10-31", *ASTRO)
    assert effect(listed(centre, number)) == (700, {"EUR": 350}, 0, 700)
    centre.run("request", "approve", number, *WHY)
    assert left(centre, "2026-09-10") == 700


def test_a_refund_in_an_earlier_period_leaves_the_present_balance_alone(embedded):
    centre = fill(embedded)
    centre.apply(site_file(grants=[grant("old", 50, "2025-01-01", "2025-12-31")]))
    centre.load(job(9, "2025-11-01T00:00", 1, 10))
    assert effect(listed(centre, ask(centre, "dispute", 9))) == (10, {"EUR": 5}, 700, 700)


def test_a_job_that_was_refunded_or_moved_meanwhile_is_not_refunded_again(embedded):
    centre = fill(embedded)
    refunded, moved = ask(centre, "dispute", 1, "--percent", 50), ask(centre, "dispute", 2)
    assert (
        f"request {moved} is still open" in centre.run("request", "dispute", 2, "--percent", 9, *WHY).stdout
    )
    centre.run("refund", "--job", 1, "--percent", 80, *WHY)
    centre.run("move", "--job", 2, "--to-project", "bio", *WHY)
    assert "no such charge left" in listed(centre, refunded)["note"]
    assert "nothing left to refund" in centre.run("request", "approve", refunded, *WHY).stdout
    assert (listed(centre, refunded)["state"], left(centre)) == ("approved", 980)
    assert "has been moved" in listed(centre, moved)["note"]
    assert "has been moved" in centre.run("request", "approve", moved, *WHY, status=1).stderr
    centre.run("request", "decline", moved, *WHY)


def test_a_disputed_job_of_two_categories_has_an_effect_in_each(embedded):
    categories = {
        name: {"unit": "h", "prices": [{"per_hour": price}]} for name, price in (("CPU", 0.5), ("GPU", 3))
    }
    both = [{"name": "all", "charge": {"CPU": {"cpus": 1}, "GPU": {"gpus": 1}}}]
    fill(embedded).apply(site_file(categories=categories, rules=both))
    embedded.load(job(9, "2026-03-04T20:00", 10, 4, gpus=2))
    ask(embedded, "dispute", 9)
    effects = [effect(row) for row in embedded.rows("request", "list")]
    assert effects == [(40, {"EUR": 20}, 660, 700), (20, {"EUR": 60}, -20, 0)]


def test_requests_are_made_and_answered_while_a_peer_is_away(tmp_path):
    grid = Grid(tmp_path)
    with grid.ending:
        centre = fill(grid.bare("north"))
        grid.peer(centre, "south", address=grid.dead_address(), token_file=str(tmp_path / "lost"))
        number = ask(centre, "hours", 500, *ASTRO)
        assert "a peer does not answer" in listed(centre, number)["note"]
        assert "500 h of CPU" in centre.run("request", "approve", number, *WHY).stdout


def test_of_answers_at_the_same_moment_one_counts(centre, monkeypatch):
    number = ask(fill(centre), "hours", 500, *ASTRO)
    head, all_have_planned, append = centre.books.policy().number, Barrier(3), decisions.append_to_journal

    def append_together(*arguments):
        all_have_planned.wait(60)
        return append(*arguments)

    def answer(request):
        request.number, request.decision.reason = number, "so be it"
        try:
            return (
                LocalClient(centre.service, Caller("root", "operator"))
                .call(request, object)
                .outcome.journal_number
            )
        except InputError:  # It was answered the other way.
            return 0

    monkeypatch.setattr(decisions, "append_to_journal", append_together)
    approvals = [wire.ApproveRequestRequest(terms={"hours": hours}) for hours in ("100", "200")]
    with ThreadPoolExecutor(3) as pool:
        booked = list(map(bool, pool.map(answer, [*approvals, wire.DeclineRequestRequest()])))
    assert (sum(booked), centre.books.policy().number) == (1, head + 1)
    assert left(centre) == [800, 900, 700][booked.index(True)]


def test_only_its_leaders_ask_for_a_project_and_see_its_requests(embedded):
    centre = fill(embedded)
    lea, other = as_person(centre, "lea", "leader"), as_person(centre, "max", "leader")
    member, auditor = as_person(centre, "ann"), {"env": {"GRIDTALLY_TOKEN": token(centre, "auditor")}}
    number = ask(centre, "hours", 500, *ASTRO, **lea)
    head = centre.books.policy().number
    for outsider in (other, member, auditor):
        for arguments in (
            ("hours", 5, *ASTRO),
            ("time", "2027-01-01", *ASTRO),
            ("dispute", 1),
            ("withdraw", number),
        ):
            centre.run("request", *arguments, *WHY, status=1, **outsider)
    for answer in ("approve", "decline"):
        assert "role operator" in centre.run("request", answer, number, *WHY, status=1, **lea).stderr
    assert centre.books.policy().number == head
    assert centre.rows("request", "list", **other) == []
    assert listed(centre, number, **auditor)["state"] == "open"
    centre.run("request", "withdraw", number, **lea)
    assert "withdrawn already" in centre.run("request", "approve", number, *WHY, status=1).stderr


def test_bad_requests_and_too_many_are_refused(embedded, monkeypatch):
    centre = fill(embedded)
    for arguments, cause in [
        (("hours", "many", *ASTRO, *WHY), "hours:"),
        (("hours", 0, *ASTRO, *WHY), "more than 0"),
        (("hours", "1e30", *ASTRO, *WHY), "hours:"),
        (("hours", 5, "--project", "astor", *WHY), "astro"),
        (("hours", 5, *ASTRO, "--category", "TPU", *WHY), "not one of"),
        (("hours", 5, *ASTRO, "--until", "2026-01-01", *WHY), "has passed"),
        (("hours", 5, *ASTRO, "--reason", "x" * 2001), "2,000 characters"),
        (("dispute", 99, *WHY), "no job 99"),
        (("dispute", 1, "--percent", 101, *WHY), "at most 100%"),
        (("approve", 1, *WHY), "no request 1"),
    ]:
        assert cause in centre.run("request", *arguments, status=1).stderr
    monkeypatch.setattr(rules, "MAX_OPEN", 2)
    monkeypatch.setattr(rules, "MAX_A_DAY", 3)
    first, second = (ask(centre, "hours", hours, *ASTRO) for hours in (1, 2))
    assert (
        "only hours and until"
        in centre.run("request", "approve", first, "--percent", 5, *WHY, status=1).stderr
    )
    assert "2 open requests" in centre.run("request", "hours", 3, *ASTRO, *WHY, status=1).stderr
    centre.run("request", "withdraw", first)
    centre.run("request", "withdraw", ask(centre, "hours", 3, *ASTRO))
    assert "within a day" in centre.run("request", "hours", 4, *ASTRO, *WHY, status=1).stderr
    set_clock(NOW + 86_400)
    last = ask(centre, "hours", 4, *ASTRO)
    assert [row["number"] for row in centre.rows("request", "list", "--state", "open")] == [second, last]


def test_both_sides_are_mailed_once_with_the_reason_even_after_a_crash(centre, monkeypatch):
    number = ask(fill(centre), "hours", 500, *ASTRO)
    with monkeypatch.context() as crash:
        crash.setattr(deciding, "queue_notices", lambda books: None)
        centre.run("request", "decline", number, "--reason", "the machine is full")
    [task] = tasks(centre.service)
    with MailServer() as smtp:
        notifier = Notifier(centre.books, Office(centre, smtp).settings)
        for _ in range(2):
            task.work()
            notifier.deliver(notifier.channels[-1])
    told = [(to, mail.get_content()) for to, mail in smtp.messages if "request" in mail["Subject"]]
    assert sorted(to for to, _ in told) == ["lea@example.org"] * 2 + [OPS] * 2
    assert sum("declined" in text and "the machine is full" in text for _, text in told) == 2
    assert sum("500 h more" in text and "a paper is due" in text for _, text in told) == 2


def test_requests_are_backed_up_exported_and_erased(embedded, tmp_path):
    centre = fill(embedded)
    laptop = {"env": {"GRIDTALLY_TOKEN": token(centre, "leader", "--login", "lea", "--name", "laptop")}}
    declined, _ = ask(centre, "hours", 500, *ASTRO, **laptop), ask(centre, "dispute", 1, **laptop)
    centre.run("request", "decline", declined, "--reason", "lea has had enough")
    exported = centre.run("person", "export", "lea").stdout
    assert all(text in exported for text in ("500 h more", "a paper is due", "of job 1", "has had enough"))

    centre.run("person", "erase", "lea", *WHY)
    for command in (("request", "list"), ("journal",), ("notifications", "list")):
        assert not re.search(r"\blea\b", str(centre.rows(*command)))
    centre.run("backup", tmp_path / "books.zip")
    restored = Centre(tmp_path / "restored")
    restored.run("restore", tmp_path / "books.zip")
    assert len(centre.rows("request", "list")) == 2
    assert restored.rows("request", "list") == centre.rows("request", "list")
    restored.close()
