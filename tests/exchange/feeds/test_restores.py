"""The books are lost, and with them the notes of what was sent since their backup."""

import pytest

from tests.centre import at, job, set_clock
from tests.exchange.feeds.receivers import Apel, Auditor, Gracc
from tests.exchange.feeds.scenes import other_centre, receiver
from tests.exchange.feeds.test_corrections import WHY, our_totals, score, sender
from tests.exchange.feeds.test_serving import round_at

JOBS = [job(number, f"2026-01-0{number}T00:00", 1, number) for number in range(1, 5)]


@pytest.fixture
def lost(embedded):
    with other_centre(embedded, "lost") as books:
        score(books, 10)
        books.load(JOBS[0])
        yield books


def back_up(lost):
    lost.run("backup", path := lost.folder / "books.zip")
    return path


def move(centre, number, project):
    centre.run("move", "--job", number, "--to-project", project, *WHY)


def differences(centre):
    return {row["record_id"].split(":")[2]: row for row in centre.rows("feeds", "differences")}


def test_gracc_counts_no_job_twice_whatever_the_lost_books_sent(lost, centre):
    gracc = Gracc()
    with receiver(gracc) as url:
        send_lost, send = (sender(books, "export", "gratia", url=url) for books in (lost, centre))
        send_lost()
        archive = back_up(lost)
        lost.load(*JOBS[1:3])
        move(lost, 2, "bio")  # Nobody repeats this decision.
        send_lost()

        centre.run("restore", archive)
        centre.load(*JOBS)
        move(centre, 3, "geo")
        send()
        assert gracc.projects() == ["astro", "astro", "bio"]
        rows = differences(centre)
        assert {number: row["state"] for number, row in rows.items()} == dict.fromkeys(
            "234", "may have arrived"
        )

        resend = ("feeds", "resend", "--receiver", rows["2"]["receiver"])
        centre.run(*resend, "--ended-after", "2026-01-03T12:00")
        send()
        assert gracc.projects() == ["astro", "astro", "astro", "bio"]
        for number in "23":
            gracc.delete(rows[number]["record_id"])
            centre.run(*resend, rows[number]["record_id"])
        send()
    assert gracc.projects() == ["astro", "astro", "astro", "geo"]
    assert differences(centre) == {}


def test_a_round_holds_back_only_the_jobs_that_ended_before_the_restore(lost, embedded):
    gracc = Gracc()
    with receiver(gracc) as old_url, receiver(gracc) as url:
        round_at(lost, "2026-01-02T00:00", format="gratia", url=old_url)
        archive = back_up(lost)
        # The new server is up before the restore, and starts its feed with March.
        round_at(embedded, "2026-03-01T00:00", format="gratia", url=old_url)
        set_clock(at("2026-01-03T12:00"))
        embedded.run("restore", archive)
        embedded.load(*JOBS)
        round_at(embedded, "2026-03-01T00:01", format="gratia", url=url)
    assert gracc.values("LocalJobId") == ["1", "4"]
    assert differences(embedded).keys() == {"2", "3"}


@pytest.mark.parametrize(("kind", "receiver_type"), [("gratia", Gracc), ("auditor", Auditor)])
def test_a_receiver_that_the_backup_did_not_know_gets_all_but_the_changed_jobs(
    lost, embedded, kind, receiver_type
):
    theirs, archive = receiver_type(), back_up(lost)
    with receiver(theirs) as url:
        lost.load(*JOBS[:3])
        sender(lost, "export", kind, url=url)()
        embedded.run("restore", archive)
        embedded.load(*JOBS)
        move(embedded, 2, "bio")
        embedded.run("void", "--job", 3, *WHY)
        send = sender(embedded, "export", kind, url=url)
        send()
        assert theirs.projects() == ["astro"] * 4
        rows = differences(embedded)
        assert {number: row["difference"] for number, row in rows.items()} == {
            "2": "project astro there, bio here",
            "3": "the job is no longer in this feed",
        }
        for row in rows.values():
            theirs.delete(row["record_id"])
            embedded.run("feeds", "resend", "--receiver", row["receiver"], row["record_id"])
        for _ in range(2):
            send()
    assert theirs.projects() == ["astro", "astro", "bio"]
    assert differences(embedded) == {}


@pytest.mark.parametrize("kind", ["apel-jobs", "apel-summary"])
def test_apel_has_our_totals_after_a_restore(lost, embedded, kind):
    apel = Apel(embedded.folder / "outgoing")
    send_lost, send = (sender(books, "schedule", kind, folder=str(apel.folder)) for books in (lost, embedded))
    like_the_first = [job(number, "2026-01-05T00:00", 1) for number in (5, 6, 7)]
    send_lost()
    archive = back_up(lost)
    lost.load(*JOBS, like_the_first[0])
    for project in ("bio", "astro"):  # APEL gets summaries for the rows that this job leaves.
        send_lost()
        move(lost, 5, project)
    send_lost()
    assert apel.totals() == our_totals(lost)

    embedded.run("restore", archive)
    embedded.load(*JOBS, like_the_first[0])
    move(embedded, 2, "bio")
    embedded.run("void", "--job", 3, *WHY)
    for later_job in like_the_first[1:]:
        embedded.load(later_job)
        send()
        assert apel.totals() == our_totals(embedded)


def test_a_summary_that_is_again_as_it_was_at_the_backup_is_sent_again(lost, centre):
    apel = Apel(centre.folder / "outgoing")
    send_lost, send = (
        sender(books, "schedule", "apel-summary", folder=str(apel.folder)) for books in (lost, centre)
    )
    send_lost()
    archive = back_up(lost)
    lost.load(job(5, "2026-01-05T00:00", 1))
    send_lost()
    centre.run("restore", archive)
    centre.load(job(5, "2026-01-05T00:00", 1))
    move(centre, 5, "bio")
    send()
    assert apel.totals() == our_totals(centre)


def test_a_daily_export_takes_no_job_of_the_lost_time_from_apel(lost, embedded):
    apel = Apel(embedded.folder / "outgoing")
    alike = [job(day, f"2026-01-0{day}T00:00", 1) for day in (5, 6, 7)]

    def export(books, first, last):
        books.run("export", "apel-jobs", "--from", first, "--to", last, "--ssm", apel.folder)

    lost.load(*alike[:2])
    export(lost, "2026-01-01", "2026-01-05")
    archive = back_up(lost)
    export(lost, "2026-01-06", "2026-01-06")
    embedded.run("restore", archive)
    embedded.load(alike[2])
    export(embedded, "2026-01-07", "2026-01-07")
    assert apel.totals() == our_totals(embedded)


def test_one_command_lets_a_first_feed_to_gracc_begin_long_after_a_restore(lost, embedded):
    gracc = Gracc()
    lost.load(*JOBS)
    embedded.run("restore", back_up(lost))
    score(embedded, 12)
    embedded.run("void", "--job", 3, *WHY)
    with receiver(gracc) as url:
        send = sender(embedded, "export", "gratia", url=url)
        send()
        name = differences(embedded)["1"]["receiver"]
        embedded.run("feeds", "resend", "--receiver", name, "--ended-after", "2000-01-01T00:00")
        send()
    assert gracc.values("LocalJobId") == ["1", "2", "4"]
    assert differences(embedded) == {}


@pytest.mark.parametrize("kind", ["apel-jobs", "apel-summary"])
def test_a_second_restore_does_not_forget_the_first(lost, embedded, kind):
    apel = Apel(embedded.folder / "outgoing")
    send_lost, send = (sender(books, "schedule", kind, folder=str(apel.folder)) for books in (lost, embedded))
    send_lost()
    archive = back_up(lost)
    lost.load(*JOBS)
    send_lost()
    assert apel.totals() == our_totals(lost)
    with other_centre(embedded, "stopgap") as stopgap:
        stopgap.run("restore", archive)
        stopgap.load(*JOBS)
        move(stopgap, 2, "bio")
        move(stopgap, 3, "bio")
        embedded.run("restore", back_up(stopgap))
    move(embedded, 3, "geo")
    embedded.run("void", "--job", 2, *WHY)
    send()
    assert apel.totals() == our_totals(embedded)
