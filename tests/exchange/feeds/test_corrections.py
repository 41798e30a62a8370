"""Jobs change after they were sent. No receiver may count one twice."""

import json
import os
import random
import stat
import tempfile
from collections import Counter
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest
from dirq.QueueSimple import QueueSimple

from gridtally.api.local import LocalClient
from gridtally.exchange.feeds.outgoing import job_sender
from gridtally.exchange.feeds.outgoing.destinations import Collector
from gridtally.exchange.feeds.outgoing.lease import Lease, LeaseRefusedError
from gridtally.exchange.feeds.rules import Style
from gridtally.exchange.feeds.service import ssm
from gridtally.exchange.feeds.service.receivers import LEASE_SECONDS
from gridtally.exchange.feeds.settings import Destination, FeedSettings
from gridtally.ledger.context import Caller
from gridtally.ledger.store import Doc
from gridtally_probe.errors import UnavailableError
from tests.centre import HEADER, at, job, set_clock, site
from tests.exchange.feeds.receivers import Apel, Auditor, Gracc
from tests.exchange.feeds.scenes import FIXTURES, apel_records, condor_job, january, receiver, set_feeds
from tests.exchange.feeds.test_serving import round_at

WHY = ("--reason", "a test")
RECEIVERS = {"gratia": Gracc, "auditor": Auditor}


def score(centre, value):
    centre.apply(site(hosts=[{"names": "n[1-2]", "scores": [{"score": value}]}]))


def sender(centre, how, kind, **place):
    """Returns a function that sends January: by hand, or as the server's next round."""
    [(key, address)] = place.items()
    if how == "export":
        option = "--ssm" if key == "folder" else "--url"
        return partial(centre.run, "export", kind, "--month", "2026-01", option, address)
    days = count(1)
    return lambda: round_at(
        centre, f"2026-03-{next(days):02}T00:00", format=kind, since="2026-01-01", **place
    )


def load_without_submit(centre, number, start):
    """The run's key has its start in place of its submit time, until a full report is joined to it."""
    row = f"{number}|alpha|ann|astro|cpu|normal|COMPLETED|{at(start)}|{at(start) + 3600}|cpu=1,node=1|n1"
    header = "JobID|Cluster|User|Account|Partition|QOS|State|Start|End|AllocTRES|NodeList"
    centre.run("import", centre.write(f"{header}\n{row}\n", ".sacct"))


def our_totals(centre):
    totals = Counter()
    for row in apel_records(centre.run("export", "apel-summary", "--no-zeroes").stdout):
        totals[row["VO"], "jobs"] += int(row["NumberOfJobs"])
        totals[row["VO"], "wall"] += int(row["WallDuration"])
        totals[row["VO"], "scored"] += int(row["WallDuration"]) * float(row["ServiceLevel"])
        totals[row["VO"], "cpu"] += int(row["CpuDuration"])
    return +totals


def test_apel_has_our_totals_after_a_move_a_new_score_a_void_and_a_later_end(centre, monkeypatch):
    monkeypatch.setattr(job_sender, "PAGE_RUNS", 2)
    apel = Apel(centre.folder / "outgoing")
    send = sender(centre, "export", "apel-jobs", folder=str(apel.folder))
    score(centre, 10)
    centre.load(*(job(number, "2026-01-05T00:00", number, number) for number in (1, 2, 3)))
    for change in (
        lambda: None,
        lambda: centre.run("move", "--job", "1", "--to-project", "bio", *WHY),
        lambda: score(centre, 12),
        lambda: centre.run("void", "--job", "2", *WHY),
        lambda: centre.load(job(3, "2026-01-05T00:00", 30, 3), job(4, "2026-01-06T00:00", 1)),
    ):
        change()
        send()
        assert apel.totals() == our_totals(centre)
    assert our_totals(centre)["astro", "scored"] == (30 + 1) * 3600 * 12


@pytest.mark.parametrize("seed", [1, 2])
def test_apel_has_our_totals_after_any_changes_between_rounds(embedded, seed):
    dice, apel = random.Random(seed), Apel(embedded.folder / "outgoing")
    send = sender(embedded, "schedule", "apel-jobs", folder=str(apel.folder))
    score(embedded, 1)
    start = {number: f"2026-01-{dice.randint(1, 3):02}T20:00" for number in range(1, 7)}
    for number in start:
        load_without_submit(embedded, number, start[number])
    for _ in range(12):
        number = dice.choice([int(row["job_id"]) for row in embedded.rows("jobs")])
        dice.choice(
            [
                partial(embedded.run, "move", "--job", number, "--to-project", dice.choice("abc"), *WHY),
                partial(score, embedded, dice.randint(1, 3)),
                partial(
                    embedded.load, job(number, start[number], dice.choice([1, 1, 9]), dice.randint(1, 2))
                ),
                partial(embedded.run, "void", "--job", number, *WHY),
            ][: 4 if number > 3 else 3]
        )()
        send()
        assert apel.totals() == our_totals(embedded)


def test_a_job_too_large_for_apel_arrives_whole(embedded):
    apel = Apel(embedded.folder / "outgoing")
    large = condor_job(1, ("2026-01-02T00:00", 100_001, 50_000, 0), used_cpu_millis=5_000_000_001_000)
    embedded.send(records=[large, condor_job(2, ("2026-01-02T00:00", 60, 1, 0), partition="é" * 50)])

    embedded.run("export", "apel-jobs", "--ssm", apel.folder)
    totals = apel.totals()
    assert [totals["bio", name] for name in ("jobs", "wall", "cpu")] == [2, 100_061, 5_000_000_001]
    printed = apel_records(embedded.run("export", "apel-jobs").stdout)
    assert sorted(int(row["CpuDuration"]) for row in printed) == [0, *[1_666_666_667] * 3]
    assert not any("Queue" in record for record in apel.jobs.values())


@pytest.mark.parametrize("how", ["export", "schedule"])
@pytest.mark.parametrize("kind", RECEIVERS)
def test_a_change_waits_until_the_receiver_has_deleted_the_old_record(embedded, kind, how):
    theirs = RECEIVERS[kind]()
    score(embedded, 10)
    embedded.load(*(job(number, "2026-01-05T00:00", 1) for number in (1, 2)))
    with receiver(theirs) as url:
        send = sender(embedded, how, kind, url=url)
        send()
        embedded.run("move", "--job", "1", "--to-project", "bio", *WHY)
        embedded.run("void", "--job", "2", *WHY)
        score(embedded, 12.5)
        embedded.load(job(3, "2026-01-05T00:00", 1))
        send()
        assert theirs.projects() == ["astro"] * 3
        rows = embedded.rows("feeds", "differences")
        assert {row["record_id"].split(":")[2]: row["difference"] for row in rows} == {
            "1": "project astro there, bio here; score 10.0 there, 12.5 here",
            "2": "the job is no longer in this feed",
        }
        name, ids = rows[0]["receiver"], [row["record_id"] for row in rows]
        assert f"feeds resend --receiver {name}" in embedded.run("feeds", "differences").stderr
        assert (
            "no record x differs" in embedded.run("feeds", "resend", "--receiver", name, "x", status=1).stderr
        )

        for record_id in ids:
            theirs.delete(record_id)
        embedded.run("feeds", "resend", "--receiver", name, *ids)
        send()
    assert theirs.projects() == ["astro", "bio"]
    assert embedded.rows("feeds", "differences") == []


def test_a_difference_stays_until_auditor_has_really_lost_the_record_or_it_is_undone(centre):
    centre.load(job(1, "2026-01-05T00:00", 1))
    with receiver(Auditor()) as url:
        send = sender(centre, "export", "auditor", url=url)
        send()
        centre.run("move", "--job", "1", "--to-project", "bio", *WHY)
        assert "feeds differences" in send().stderr
        [row] = centre.rows("feeds", "differences")
        centre.run("feeds", "resend", "--receiver", row["receiver"], row["record_id"])
        send()
        assert centre.rows("feeds", "differences") == [row]
        centre.run("move", "--job", "1", "--to-project", "astro", *WHY)
        send()
    assert centre.rows("feeds", "differences") == []


def test_gracc_gets_what_it_can_replace_and_nothing_that_may_have_arrived(embedded):
    gracc = Gracc()
    embedded.load(job(1, "2026-01-05T00:00", 1))
    with receiver(gracc) as url:
        send = sender(embedded, "schedule", "gratia", url=url)
        send()
        embedded.load(job(2, "2026-01-06T00:00", 1))
        gracc.answer = "Error"
        with pytest.raises(UnavailableError):
            send()
        embedded.run("move", "--job", "2", "--to-project", "bio", *WHY)
        gracc.answer = "OK"
        send()
        set_feeds(embedded, vos={"astro": "virgo"})
        embedded.run("export", "gratia", "--url", url)
        assert gracc.values("VOName") == ["astro", "virgo"]
    assert gracc.projects() == ["astro", "astro"]
    assert [row["state"] for row in embedded.rows("feeds", "differences")] == ["may have arrived"]


def test_a_collector_that_was_down_gets_the_corrected_job(embedded):
    gracc, is_down = Gracc(), True
    embedded.load(job(1, "2026-01-05T00:00", 1))
    with receiver(lambda path, body: (404, "") if is_down else gracc(path, body)) as url:
        embedded.run("export", "gratia", "--url", url, status=1)
        embedded.run("move", "--job", "1", "--to-project", "bio", *WHY)
        is_down = False
        embedded.run("export", "gratia", "--url", url)
    assert gracc.projects() == ["bio"]


@pytest.mark.parametrize("kind", [*RECEIVERS, "apel-jobs"])
def test_a_run_keeps_the_id_that_it_was_sent_under(embedded, kind):
    theirs = RECEIVERS.get(kind, partial(Apel, embedded.folder / "outgoing"))()
    load_without_submit(embedded, 1, "2026-01-05T00:00")
    with receiver(theirs) as url:
        place = {"url": url} if kind in RECEIVERS else {"folder": str(theirs.folder)}
        send = sender(embedded, "schedule", kind, **place)
        send()
        embedded.load(job(1, "2026-01-05T00:00", 1))
        assert f":1:{at('2026-01-05T00:00') - 60}" in embedded.run("export", kind).stdout
        send()
    if kind in RECEIVERS:
        assert theirs.projects() == ["astro"]
    else:
        assert theirs.totals()["astro", "jobs"] == len(theirs.jobs) == 1
    assert embedded.rows("feeds", "differences") == []


@pytest.mark.parametrize("kind", [*RECEIVERS, "apel-jobs"])
def test_a_job_that_is_voided_and_imported_under_another_key_stays_at_the_receiver(embedded, kind):
    theirs = RECEIVERS.get(kind, partial(Apel, embedded.folder / "outgoing"))()
    row = job("28_3", "2026-01-05T00:00", 1).partition("|")[2]
    embedded.run("import", embedded.write(f"{HEADER.replace('JobIDRaw|', '')}\n{row}\n", ".sacct"))
    with receiver(theirs) as url:
        place = {"url": url} if kind in RECEIVERS else {"folder": str(theirs.folder)}
        send = sender(embedded, "export", kind, **place)
        send()
        embedded.run("void", "--import", embedded.rows("imports")[0]["id"], *WHY)
        embedded.load(job("28_3", "2026-01-05T00:00", 1).replace("28_3|28_3", "28_3|31"))
        for _ in range(2):
            send()
            if kind in RECEIVERS:
                assert theirs.projects() == ["astro"]
            else:
                assert theirs.totals() == our_totals(embedded)
                assert [record["WallDuration"] for record in theirs.jobs.values()] == ["3600"]
            assert embedded.rows("feeds", "differences") == []


def test_a_feed_takes_its_notes_to_a_new_address(centre):
    old, new = Gracc(), Gracc()
    centre.load(job(1, "2026-01-05T00:00", 1))
    with receiver(old) as old_url, receiver(new) as new_url:
        round_at(centre, "2026-01-10T00:00", format="gratia", url=old_url)
        centre.run("move", "--job", "1", "--to-project", "bio", *WHY)
        round_at(centre, "2026-01-11T00:00", format="gratia", url=old_url)
        centre.load(job(2, "2026-01-06T00:00", 1))
        centre.run("export", "gratia", "--url", old_url)
        new.records = dict(old.records)  # The collector moves, and another takes its place.
        round_at(centre, "2026-01-12T00:00", format="gratia", url=new_url)
        centre.run("export", "gratia", "--url", new_url)
        assert new.projects() == ["astro", "astro"]
        [row] = centre.rows("feeds", "differences")
        assert new_url.endswith(row["receiver"].removeprefix("gratia:"))

        centre.load(job(3, "2026-01-12T00:00", 1))
        centre.run("export", "gratia", "--url", old_url)
        round_at(centre, "2026-01-13T00:00", format="gratia", url=new_url)
    assert new.projects() == ["astro"] * 3


def test_a_collector_has_one_name_however_its_url_is_written():
    urls = (
        "https://a.example.org",
        "https://A.example.org:443/",
        "https://a.example.org/gratia-servlets/rmi",
    )
    collectors = [Collector("gratia", Destination(url=url), Style(FeedSettings())) for url in urls]
    assert {collector.receiver for collector in collectors} == {"gratia:a.example.org"}


def test_an_error_page_does_not_give_away_the_secret_in_the_url(embedded):
    embedded.load(job(1, "2026-01-05T00:00", 1))
    with receiver(lambda path, body: (404, f"Cannot POST {path.replace('/', '&#47;')}")) as url:
        failure = embedded.run("export", "gratia", "--url", f"{url}/hush-hush/gratia-servlets/rmi", status=1)
    assert "Cannot POST" in failure.stderr
    assert "hush" not in failure.stderr


def test_apel_has_our_totals_when_exports_and_rounds_take_turns(embedded):
    apel = Apel(embedded.folder / "outgoing")
    by_hand, by_round = (
        sender(embedded, how, "apel-jobs", folder=str(apel.folder)) for how in ("export", "")
    )
    embedded.load(job(1, "2026-01-05T00:00", 1))
    by_round()
    for cpus, project, send in ((2, "bio", by_round), (3, "astro", by_hand), (4, "bio", by_round)):
        embedded.load(job(cpus, "2026-01-05T00:00", 1, cpus))
        embedded.run("move", "--job", "1", "--to-project", project, *WHY)
        send()
        assert apel.totals() == our_totals(embedded)


def test_an_export_and_a_round_never_send_to_one_receiver_at_once(centre, monkeypatch):
    gracc, posts, meanwhile = Gracc(), [], []
    centre.load(job(1, "2026-01-05T00:00", 1))
    set_clock(at("2026-01-10T00:00"))
    monkeypatch.setattr(job_sender, "sleep", Mock(side_effect=KeyboardInterrupt))

    def answer(path, body):
        posts.append(body)
        if meanwhile:
            meanwhile.pop()()
        return gracc(path, body)

    with receiver(answer) as url:
        a_round = partial(round_at, centre, format="gratia", url=url)
        meanwhile.append(partial(a_round, "2026-01-10T00:00"))
        centre.run("export", "gratia", "--url", url)
        assert len(posts) == 1

        centre.load(job(2, "2026-01-05T00:00", 1))
        waited = []
        meanwhile.append(lambda: waited.append(centre.run("export", "gratia", "--url", url, status=1)))
        a_round("2026-01-10T00:01")  # The round that had to give way is due at once.
    assert len(posts) == 2
    assert "waiting for that to end" in waited[0].stderr
    assert gracc.projects() == ["astro", "astro"]


def test_a_sender_that_stalls_loses_its_lease_for_good(centre):
    client = LocalClient(centre.service, Caller("feeds", "operator"))
    stalled, other, elsewhere = (Lease(client, name) for name in ("gratia:a", "gratia:a", "gratia:b"))
    set_clock(1000)
    stalled.take()
    elsewhere.take()
    set_clock(1000 + LEASE_SECONDS)
    with other:
        other.take()
    elsewhere.renew()
    with pytest.raises(LeaseRefusedError):
        stalled.renew()


def test_what_auditor_took_before_it_refused_a_record_is_remembered(embedded):
    auditor = Auditor()
    embedded.load(job(1, "2026-01-07T00:00", 1))

    def answer(path, body):
        return (400, "") if path == "/record" and b":alpha:3:" in body else auditor(path, body)

    with receiver(answer) as url:
        embedded.run("export", "auditor", "--url", url)
        embedded.load(job(2, "2026-01-06T00:00", 1), job(3, "2026-01-05T00:00", 1))
        embedded.run("export", "auditor", "--url", url, status=1)
        embedded.run("void", "--job", "3", *WHY)
        embedded.run("move", "--job", "2", "--to-project", "bio", *WHY)
        embedded.run("export", "auditor", "--url", url)
    differences = [row["difference"] for row in embedded.rows("feeds", "differences")]
    assert "project astro there, bio here" in differences


def test_what_the_last_release_sent_is_not_sent_again(embedded):
    """Its server stored the fixture when it had sent these books in three formats."""
    january(embedded)
    times = f"StartTime: {at('2026-01-20T00:00')}\nEndTime: {at('2026-01-20T01:00')}\nWallDuration: 3600"
    message = f"APEL-individual-job-message: v0.3\nSite: S\nLocalJobId: 20\nVO: astro\n{times}\n%%\n"
    embedded.run("import", embedded.write(message))
    for kind, docs in json.loads((FIXTURES / "format-1-state.json").read_text()).items():
        embedded.books.store.put(kind, [Doc(name, body.encode(), tag) for name, body, tag in docs])
    embedded.load(job(20, "2026-01-20T00:00", 1))  # This gives the run another key.

    for kind, theirs in (("gratia", Gracc()), ("auditor", Auditor())):
        with receiver(theirs) as url:
            sender(embedded, "schedule", kind, url=url)()
        assert not theirs.records
    [old_id] = {row["record_id"] for row in embedded.rows("feeds", "differences")}
    assert old_id.startswith("north:apel:S:20:")
    apel = Apel(embedded.folder / "outgoing")
    send = sender(embedded, "schedule", "apel-jobs", folder=str(apel.folder))
    send()
    apel.totals()
    assert [record_id for record_id, _ in apel.jobs] == [old_id]
    embedded.run("move", "--job", "2", "--to-project", "bio", *WHY)
    send()
    assert apel.totals()["astro", "wall"] == 3600 + 2 * 3600  # Job 20, and job 1 in the row that job 2 left.


@pytest.fixture
def ssm_folder():
    if os.geteuid():
        pytest.skip("only root can act as two other users")
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        (folder := Path(parent, "outgoing")).mkdir()
        os.chown(folder, SSM, SSM)
        yield folder


SSM, SERVER = 61001, 61002


def as_user(user, groups, work):
    """Returns what `work` returns in a child process, which has a service's umask."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.setgroups(groups)
            os.setgid(user)
            os.setuid(user)
            os.umask(0o077)
            os.write(writing, json.dumps(work()).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as answer:
        text = answer.read()
    os.waitpid(child, 0)
    return json.loads(text)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("writer", [SERVER, 0])
def test_ssm_takes_the_messages_in_order_as_another_user(ssm_folder, writer):
    def write():
        for number in range(3):
            ssm.add_to_queue(ssm_folder, b"%d" % number)

    def take():
        queue, texts = QueueSimple(str(ssm_folder)), []
        for name in queue:
            assert queue.lock(name)
            texts.append(queue.get(name).decode())
            queue.remove(name)
        return texts

    for mode, cause in ((0o755, "cannot write"), (0o770, "could not take"), (0o2775, None)):
        ssm_folder.chmod(mode)
        fault = as_user(SERVER, [SSM], lambda: ssm.folder_fault(ssm_folder))
        assert cause in fault if cause else not fault
    as_user(writer, [SSM], write)
    assert {stat.S_IMODE(path.stat().st_mode) for path in ssm_folder.glob("*/*")} == {0o660}
    assert as_user(SSM, [], take) == ["0", "1", "2"]
