"""job_submit.lua, in real interpreters."""

import random
import shutil
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from gridtally.scheduling.control.quoting import lua_string
from gridtally.scheduling.control.settings import SubmitCheckRules
from gridtally.scheduling.submit_checks.rules import job_fields
from gridtally.scheduling.submit_checks.slurm import lua_pattern, plugin_text, snapshot_text
from gridtally_probe.wire.enforcement_pb2 import GetSubmitRulesResponse as Rules
from tests.scheduling.scenes import odd_names

RULES = Rules(
    projects=[
        {"name": "abc", "members": ["alice", "bob"], "aliases": ["old"]},
        {"name": "xyz", "members": ["bob"], "group": "bio"},
        {"name": "open"},
    ],
    users=[
        {"login": "alice", "projects": ["abc"], "group": "physics"},
        {"login": "bob", "projects": ["abc", "xyz"], "default_project": "xyz", "group": "physics"},
    ],
    groups=[
        {"name": "physics", "job_defaults": {"comment": "any", "slurm.comment": "physics"}},
        {"name": "bio", "job_defaults": {"htcondor.comment": "no"}},
    ],
    rules=[
        {"qos": ["*-dev"], "categories": ["DEV"]},
        {"partitions": ["cpu_*"], "categories": ["CPU"]},
        {"partitions": ["mixed"], "uncertain": True, "categories": ["A100"]},
        {"partitions": ["mixed"], "categories": ["CPU"]},
        {"partitions": ["private"], "accounts": ["xyz*"], "categories": ["CPU"]},
        {"partitions": ["gpu_p5"], "categories": ["A100"]},
    ],
    categories=["CPU", "A100", "DEV"],
)
ACCOUNTS = ["abc@cpu", "abc@a100", "old@cpu", "xyz", "open", "staff"]


@pytest.fixture(params=["lua5.1", "lua5.4"])
def lua(request):
    return shutil.which(request.param) or pytest.skip(f"apt-get install {request.param}")


class Plugin:
    def __init__(self, lua, folder, rules=RULES, accounts=ACCOUNTS, qos=(), **settings):
        self.snapshot, path = folder / 'snap"] shot\\', folder / "job_submit.lua"
        self.snapshot.write_text(
            snapshot_text(rules, accounts, SubmitCheckRules(**settings), pytest.fail, qos)
        )
        path.write_text(plugin_text(self.snapshot))
        self.command = [lua, Path(__file__).with_name("harness.lua"), path]

    def submit(self, *jobs, field="account"):
        """For each job: the field once it is accepted, or the refusal."""
        lines = (
            "{" + ",".join(f"{key}={lua_string(text)}" for key, text in job.items()) + "}\n" for job in jobs
        )
        done = subprocess.run(
            [*self.command, field], input="".join(lines), text=True, capture_output=True, check=True
        )
        self.log = done.stderr
        return [bytes.fromhex(line).decode().removeprefix("Gridtally: ") for line in done.stdout.splitlines()]


def job(login, **fields):
    return {"user_name": login} | fields


def test_accounts_follow_the_registry_and_the_rules(lua, tmp_path):
    stories = [
        (job("alice"), "abc@cpu"),
        (job("alice", reservation="course"), "abc@a100"),
        (job("bob", partition="gpu_p5"), "xyz"),
        (job("alice", partition="mixed"), "choose an account with --account: abc@a100, abc@cpu."),
        (job("alice", partition="mixed", default_account="abc@cpu"), "abc@cpu"),
        (job("alice", partition="no_rule", account="abc@cpu"), "abc@cpu"),
        (job("alice", partition="private"), "abc has no account for partition private with QOS normal."),
        (
            job("alice", account="abc@cpu", qos="qos-dev"),
            "the account abc@cpu is not for partition cpu_p1 with QOS qos-dev, which is charged in DEV.",
        ),
        (job("alice", account="old@cpu"), "old@cpu"),
        (job("eve", account="old@cpu"), "eve is not a member of abc. You are in no project on this cluster."),
        (
            job("eve", default_account="xyz"),
            "eve is not a member of xyz. You are in no project on this cluster.",
        ),
        (job("eve", account="open"), "open"),
        (job("eve", account="staff"), "staff"),
        (job("eve"), "nil"),
        (job("root", account="xyz"), "xyz"),
    ]
    plugin = Plugin(lua, tmp_path)
    assert plugin.submit(*(submission for submission, _ in stories)) == [outcome for _, outcome in stories]
    jobs = job("alice"), job("alice", comment="own"), job("bob"), job("bob", account="abc@cpu")
    assert plugin.submit(*jobs, field="comment") == ["physics", "own", "nil", "physics"]
    assert not plugin.log

    strict = Plugin(lua, tmp_path, unknown_accounts="refuse", logins_without_project="refuse")
    assert strict.submit(job("eve"), job("alice", account="staff")) == [
        "eve is in no project on this cluster.",
        "the account staff belongs to no project. Your projects: abc.",
    ]


def test_every_qos_that_the_job_may_get_is_checked(lua, tmp_path):
    plugin = Plugin(
        lua, tmp_path, qos=[("fallback_qos", "", "low"), ("fallback_qos", "bob abc@cpu ", "x-dev")]
    )
    jobs = [job("alice", account="abc@cpu", qos=qos) for qos in ("", "a,b", "x-dev,a", "a,x-dev")]
    jobs += [job("bob", account="ABC@cpu"), job("bob", account="abc@cpu", default_qos="normal")]
    assert ["QOS x-dev, which" in said for said in plugin.submit(*jobs)] == [
        False,
        False,
        True,
        True,
        True,
        False,
    ]
    assert "with QOS low" in plugin.submit(job("alice", partition="private"))[0]


def test_a_suspension_and_a_used_up_cap_refuse_jobs(lua, tmp_path):
    rules = Rules.FromString(RULES.SerializeToString())
    rules.projects[0].reached_caps.add(login="alice", categories=["CPU"])
    rules.projects[1].suspended = True
    jobs = job("alice"), job("alice", partition="gpu_p5"), job("bob", account="abc@cpu"), job("bob")
    assert Plugin(lua, tmp_path, rules).submit(*jobs) == [
        "you have used your share of the hours of abc. Its leader can raise your cap.",
        "abc@a100",
        "abc@cpu",
        "xyz is suspended.",
    ]


def test_a_damaged_snapshot_lets_jobs_in_and_is_logged_once(lua, tmp_path):
    plugin = Plugin(lua, tmp_path)
    whole = plugin.snapshot.read_bytes()
    later = whole.replace(b"checks 1", b"checks 2")
    for damaged in (whole[:-9], whole.replace(b"bob", b"rob"), later, b"", b"\xff\0" * 99, None):
        if damaged is None:
            plugin.snapshot.unlink()
        else:
            plugin.snapshot.write_bytes(damaged)
        assert plugin.submit(*[job("eve", account="xyz")] * 2) == ["xyz", "xyz"]
        assert plugin.log.count("jobs are not being checked") == 1


def test_names_stay_text(lua, tmp_path):
    names = [f"n{number}{name}".lower().replace("@", "") for number, name in enumerate(odd_names(1, 150))]
    rules = Rules(
        projects=[{"name": name, "members": [name], "job_defaults": {"comment": name}} for name in names],
        users=[{"login": name, "projects": [name]} for name in names],
    )
    plugin = Plugin(lua, tmp_path, rules, names)
    assert plugin.submit(*map(job, names)) == names
    assert plugin.submit(*map(job, names), field="comment") == names
    for said in plugin.submit(*(job("%s%n", account=name) for name in names)):
        assert said.startswith("%s%n is not a member of n")
    assert not plugin.log


def test_patterns_match_what_the_books_match(lua):
    rng = random.Random(2)
    pieces = [*"aB1-_.%^$(+[]!*?", "[a-c]", "[!1]", "[]%]", "[^-]"]
    globs = ["".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(400)]
    names = ["".join(rng.choices("ab1-_.%^$(+[]!", k=rng.randint(1, 2))) for _ in range(60)]
    listed = ",".join(map(lua_string, names))
    loop = f"for _, name in ipairs({{{listed}}}) do io.write(name:match(pattern) and 1 or 0) end"
    script = "".join(f"pattern = {lua_string(lua_pattern(glob))} {loop}\n" for glob in globs)
    printed = subprocess.run([lua, "-"], input=script, text=True, capture_output=True, check=True).stdout
    assert printed == "".join(str(int(fnmatchcase(name, glob.lower()))) for glob in globs for name in names)


def test_defaults_are_spelt_as_for_sbatch():
    times = {"90": "90", "1:30": "2", "1:30:00": "90", "2-0": "2880", "1-2:03": "1563"}
    assert {text: job_fields({"time": text}, "", pytest.fail)["time_limit"] for text in times} == times
    warnings = []
    given = {"Mem-Per-CPU": "2 GB", "mem": "500", "time": "soon", "account": "x"}
    assert job_fields(given, "group g", warnings.append) == {
        "min_mem_per_cpu": "2048",
        "min_mem_per_node": "500",
    }
    assert [warning.split(": ")[2] for warning in warnings] == ["account", "time"]
