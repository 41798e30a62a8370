"""From balances to measures."""

import socket
import time
from pathlib import Path

import pytest
import yaml

from gridtally.api.local import LocalClient
from gridtally.ledger.context import Caller
from gridtally.scheduling.control.settings import EnforcementRules
from gridtally.scheduling.enforcement.allowances import JobKind, allowance
from gridtally.scheduling.enforcement.htcondor import FILE
from gridtally.scheduling.enforcement.rules import AccountJudge
from gridtally_probe.errors import AccessError
from gridtally_probe.wire.enforcement_pb2 import ListStandingsRequest, ListStandingsResponse, Place
from tests.api.rig import token
from tests.centre import job, site
from tests.scheduling.scenes import day, grant, jean_zay, pool_folder, top_up, use

HOUR = 3_600_000
KINDS = [JobKind("cpu", 2), JobKind("gpu", 2), JobKind("gpu", 2, "v100"), JobKind("big", 2, "a100")]


def judge_of(books, place="", role="auditor", **rules):
    client = LocalClient(books.service, Caller("test", role))
    request = ListStandingsRequest(place=Place(site=place, scheduler="slurm", cluster="alpha"))
    return AccountJudge(client.call(request, ListStandingsResponse), EnforcementRules(**rules))


def measures(books, accounts, *arguments, **rules):
    judge = judge_of(books, *arguments, **rules)
    return " ".join(judge.verdict(account).restriction.name.lower() for account in accounts.split())


def allowed(books, account, login=""):
    """The CPU hours and the GPU hours that Slurm may give."""
    judge = judge_of(books)
    charges, left = judge.charges(account, KINDS), judge.left(account, login)
    return allowance(charges, "cpus", left), allowance(charges, "gpus", left)


def test_hours_become_cpu_and_gpu_time_at_the_rules_prices(embedded):
    def apply(*rules, **keys):
        grants = [grant("astro", "CPU", 100), grant("astro", "GPU", 10), grant("astro", "BIG", 1)]
        categories, hardware = {"CPU": {}, "GPU": {}, "BIG": {}}, {"node": {"cores": 40, "gpus": 4}}
        named = [rule | {"name": f"r{number}"} for number, rule in enumerate(rules)]
        embedded.apply(
            site(categories=categories, hardware=hardware, rules=named, grants=grants, **keys), "--force"
        )

    apply()
    assert allowed(embedded, "astro") == (100, 10)
    assert allowed(embedded, "stranger") == (None, None)
    cores, gpus = (
        {"charge": {"CPU": {"cores": 1}}},
        {"match": {"gpu_type": "*"}, "charge": {"GPU": {"gpus": 2}}},
    )
    apply({"match": {"qos": "free"}, "charge": {"CPU": {"cpus": 0}}}, gpus, cores)
    assert [allowed(embedded, name) for name in ("astro", "astro@cpu", "astro@gpu")] == [
        (None, 5),
        (200, None),
        (None, 5),
    ]
    apply(gpus | {"hardware": "node", "gpus_follow_cores": True}, cores)
    assert allowed(embedded, "astro") == (200 + 50, 5)
    apply({"charge": {"GPU": {"gpus:v100": 1}, "BIG": {"gpus:a100": 1}}})
    assert allowed(embedded, "astro") == (None, 11)
    factors = [
        {"name": "double", "times": 2, "categories": "GPU"},
        {"name": "low", "times": 0, "match": {"qos": "low"}},
    ]
    apply(factors=factors)
    assert allowed(embedded, "astro") == (100, 5)


def test_the_scheduler_counts_its_own_holds_and_is_told_of_the_others(centre):
    centre.apply(site(projects={"astro": {"members": "ann,bo"}}, grants=[grant("astro", "CPU", 1000)]))
    centre.run("cap", "astro", "ann", "--hours", 100)
    start = int(time.time()) - 3600
    places = [{}, {"user": "bo"}, {"cluster": "beta"}, {"account": "astro@cpu"}]
    centre.load(*(job(number, start, 1, state="RUNNING", **place) for number, place in enumerate(places, 1)))
    assert allowed(centre, "astro") == (1000 - 4 - 2 * 24, None)
    assert allowed(centre, "astro", "ann") == (100 - 3 - 2 * 24, None)
    assert judge_of(centre).left("astro", less_own_holds=True) == {"CPU": (1000 - 4 - 4 * 24) * HOUR}


def test_a_silent_peer_lifts_no_limit_and_others_still_tighten(embedded):
    embedded.apply(site(grants=[grant("astro", "CPU", 10), grant("bio", "CPU", 10)]))
    use(embedded, 1, "astro", 11)
    folder = pool_folder(embedded)
    embedded.run("enforce", "--apply")
    top_up(embedded, "astro", "CPU", 10)
    use(embedded, 2, "bio", 11)
    path = embedded.home / "settings.yaml"
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        south = {"address": f"127.0.0.1:{silent.getsockname()[1]}", "token_file": str(embedded.write("x"))}
        Path(south["token_file"]).chmod(0o600)
        path.write_text(path.read_text() + yaml.safe_dump({"federation": {"peers": {"south": south}}}))
        assert "no limit was lifted, as south" in embedded.run("enforce", "--apply", status=1).stderr
        assert 'member(RemoteGroup ?: "", {"astro", "bio"})' in (folder / FILE).read_text()
        (embedded.home / "control/standings-htcondor.pb").unlink()
        assert "nothing was changed" in embedded.run("enforce", "--apply", status=1).stderr
        assert embedded.rows("enforce", "--apply", "--allow-stale")[0]["why"] == "blocks bio"


def test_lowered_blocked_and_lifted(centre):
    centre.apply(site(ceiling=125, grants=[grant("astro", "CPU", 100)]))
    pool_folder(centre)

    def enforce():
        return [(row["action"], row["why"]) for row in centre.rows("enforce", "--apply")]

    use(centre, 1, "astro", 100)
    assert enforce() == [("set", "limits the hours that jobs may take")]
    use(centre, 2, "astro", 25)
    assert enforce() == [("set", "lowers astro")]
    use(centre, 3, "astro", 1)
    assert enforce() == [("set", "blocks astro")]
    centre.run("refund", "--job", 3, "--reason", "a node failed")
    assert enforce() == [("set", "lowers astro")]
    top_up(centre, "astro", "CPU", 25)
    assert enforce() == [("set", "limits the hours that jobs may take")]


def test_each_category_has_its_account_and_a_plain_one_stands_for_all(embedded):
    grants = [grant("abc", "CPU", 10), grant("abc", "V100", 10), grant("Solo", "CPU", 10, last=-2)]
    embedded.apply(jean_zay(grants=grants))
    use(embedded, 1, "abc@v100", 20, partition="gpu_p2", gpus=1)
    use(embedded, 2, "xyz@cpu", 20)
    assert measures(embedded, "abc@cpu abc@v100 abc abc@other solo") == "none block none none block"
    assert measures(embedded, "abc", mixed="block") == "block"
    assert measures(embedded, "abc", hold_queued=False) == "lower"
    assert measures(embedded, "abc@a100 xyz@cpu staff") == "none none none"
    assert (
        measures(embedded, "abc@a100 xyz@cpu staff", ungranted="block", exempt="sta*") == "block block none"
    )
    use(embedded, 3, "abc@cpu", 20)
    assert measures(embedded, "abc") == "block"
    with pytest.raises(AccessError):
        measures(embedded, "abc", role="user")


def test_an_ended_grant_stops_its_own_category(embedded):
    grants = [grant("abc", "CPU", 10), grant("abc", "V100", 10, last=-50), grant("xyz", "CPU", 10, first=5)]
    embedded.apply(jean_zay(grants=grants))
    assert measures(embedded, "abc abc@v100 xyz") == "none block block"
    assert judge_of(embedded).left("abc") == {"CPU": 12.5 * HOUR, "V100": 0}


def test_only_the_grants_of_the_site_count(embedded):
    grants = [
        grant("astro", "CPU", 10, id="n", sites="north"),
        grant("astro", "CPU", 1000, id="s", sites="south"),
        grant("bio", "CPU", 10, sites="south"),
        grant("geo", "CPU", 10),
    ]
    embedded.apply(site(grants=grants))
    embedded.apply(site(site="south"))
    use(embedded, 1, "astro", 20, site="north")
    use(embedded, 2, "bio", 20, site="north")
    use(embedded, 3, "geo", 20, site="south")
    assert measures(embedded, "astro bio geo", "north") == "block block block"
    assert measures(embedded, "astro bio geo", "south") == "none none block"
    pool_folder(embedded)
    assert "say which site this is" in embedded.run("enforce", status=1).stderr
    pool_folder(embedded, site="nort")
    assert "did you mean north" in embedded.run("enforce", status=1).stderr


def test_an_alias_shares_its_projects_fate(embedded):
    projects = {"bes": {"aliases": [{"name": "group_bes"}, {"name": "old", "to": "2020-01-01"}]}}
    embedded.apply(site(projects=projects, grants=[grant("bes", "CPU", 10, last=-2)]))
    assert measures(embedded, "bes group_bes old") == "block block none"


def test_an_htcondor_job_holds_hours_for_as_long_as_it_is_allowed_to_run(embedded):
    embedded.apply(site(grants=[grant("astro", "CPU", 100)]))
    now = int(time.time())
    running = (
        f'Owner = "ann"\nAcctGroup = "astro"\nJobStatus = 2\nRequestCpus = 1\nProcId = 0\n'
        f"QDate = {now - 4000}\nJobCurrentStartDate = {now - 3600}\nServerTime = {now}\n"
    )
    limits = [
        "AllowedExecuteDuration = 10800\nAllowedJobDuration = 14400\n",
        "AllowedJobDuration = 7200\n",
        "",
    ]
    ads = (f"ClusterId = {number}\n{running}{limit}\n" for number, limit in enumerate(limits, 1))
    embedded.run("import", embedded.write("".join(ads)), "--cluster", "ap01")
    assert embedded.rows("balance")[0]["held_hours"] == 2 + 1 + 24


def test_hours_that_are_promised_to_another_project_start_no_job(embedded):
    embedded.apply(site(grants=[grant("astro", "CPU", 100)]))
    transfer = ("grant", "transfer", "astro-CPU", "--to-project", "bio", "--hours", 60)
    embedded.run(*transfer, "--from", day(30), "--reason", "board")
    assert allowed(embedded, "astro") == (40, None)


def test_storage_neither_lifts_nor_sets_a_limit(embedded):
    stored = [grant("astro", "STORAGE", 10**6), grant("bio", "STORAGE", 1)]
    embedded.apply(site(grants=[grant("astro", "CPU", 10), grant("bio", "CPU", 10), *stored]))
    embedded.run("import", embedded.write(f"date,project,filesystem,tib\n{day(-9)},bio,work,50\n", ".csv"))
    use(embedded, 1, "astro", 11)

    assert (
        embedded.rows("balance", "--project", "bio", "--category", "STORAGE")[0]["status"] == "over ceiling"
    )
    assert (measures(embedded, "astro bio"), allowed(embedded, "bio")) == ("block none", (10, None))
    shares = {
        row["project"]: row["granted_hours"]
        for row in embedded.rows("fairshare")
        if row["project"] and not row["user"]
    }
    assert shares == {"astro": 10, "bio": 10}


def test_jobs_that_pay_for_whole_nodes_are_limited_by_nodes(embedded):
    def node_hours(**rule):
        rules = [{"name": "all", "charge": {"CPU": {"cores": 1}}} | rule]
        keys = {"hardware": {"node": {"cores": 40}}, "grants": [grant("astro", "CPU", 100)]}
        embedded.apply(site(rules=rules, **keys), "--force")
        judge = judge_of(embedded)
        return allowance(judge.charges("astro", KINDS), "nodes", judge.left("astro"))

    assert node_hours(hardware="node", whole_nodes="always") == 2.5
    assert node_hours(charge={"CPU": {"nodes": 4}}) == 25
    assert node_hours(hardware="node", whole_nodes="multi_node") is None


def test_quote_and_elastic_know_of_caps_and_suspensions(embedded):
    embedded.apply(site(grants=[grant("astro", "CPU", 100)], projects={"astro": {"members": ["ann", "bo"]}}))
    use(embedded, 1, "astro", 4)
    embedded.run("cap", "astro", "ann", "--hours", 5, "--reason", "a student")
    embedded.serve()

    def answers(login):
        env = {"GRIDTALLY_TOKEN": token(embedded, "user", "--login", login)}
        sizing = ["--power", 1, "--work-per-event", 3600, "--margin", 1, "--seconds", 36_000]
        [sized] = embedded.rows("elastic", "--project", "astro", *sizing, env=env)
        return sized["events"], embedded.run("quote", "-A", "astro", "-t", "2h", env=env).stderr

    assert answers("ann") == (1, "Warning: the job would wait: 1.00 h of your cap of CPU are left\n")
    assert answers("bo") == (10, "")
    embedded.run("suspend", "astro", "--reason", "unpaid")
    assert answers("bo") == (0, "Warning: the job would not start: astro is suspended\n")
