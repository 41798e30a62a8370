"""Ads that the captured pool did not produce."""

import dataclasses

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import files
from gridtally_probe.htcondor.ad_splitting import MAX_AD_BYTES
from gridtally_probe.htcondor.expressions import evaluate
from gridtally_probe.reading import NotARun
from gridtally_probe.wire.usage_pb2 import Reject
from tests.probe.htcondor.scenes import (
    DATA,
    OPTIONS,
    T,
    cpu_seconds,
    epoch_ad,
    history_ad,
    long_ad,
    queue_ad,
    read,
)

AD = {"cores": "8", "twice": "Cores * 2", "loop": "Loop + 1", "site": '"IHEP"'}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - -4", 11),
        ("(7 / 2) + 7 % 4 + 7.0 / 2", 9.5),
        ("10 - 3 - 2", 5),
        ("MY.twice", 16),
        ("TARGET.Cpus", None),
        ("ifThenElse(Missing =!= undefined, Missing, Cores)", 8),
        ("ifThenElse(Missing > 1, 2, 3)", None),
        ("Cores > 4 ? 4 : 1", 4),
        ("(Missing ?: 0) + 1", 1),
        ('Site == "ihep" && Site isnt "ihep" && !isUndefined(Site)', True),
        ("Missing || true", True),
        ("Missing && true", None),
        ("max({ 1, Cores, 3 }) + min({2, 5})", 10),
        ("quantize(1500, 1024) + quantize(3, {2, 4, 8})", 2052),
        ('int("3") + ceiling(1.2) + floor(1.8) + pow(2, 3)', 14),
        ("1.5E+3", 1500),
        ("Loop", None),
        ("1 / 0", None),
        ("pow(9, pow(9, 9))", None),
        ('"a" * 999999999999', None),
        ("nosuch(1)", None),
        ("(" * 2000 + "1" + ")" * 2000, None),
        ("1 +", None),
        ("1 2", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_expressions(text, value):
    assert evaluate(text, AD.get) == value


def test_an_expression_that_doubles_at_each_step_is_given_up():
    ad = {f"a{level}": f"a{level + 1} + a{level + 1}" for level in range(25)} | {"a25": "1"}
    assert evaluate("a0", ad.get) is None


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"RoutedToJobId": '"77.0"'}, "routed to another job"),
        ({"JobUniverse": 9, "GridResource": '"batch slurm login01"'}, "sent to Slurm"),
        ({"JobUniverse": 9, "GridResource": '"Slurm"'}, "sent to Slurm"),
        ({"JobUniverse": 12}, "local universe"),
    ],
)
def test_jobs_that_held_no_slot_here(changes, reason):
    assert read(history_ad(**changes)) == [NotARun(reason)]
    assert read(queue_ad(T + 50, **changes)) == [NotARun(reason)]


def test_attributes_that_a_submitter_writes_do_not_hide_a_run():
    assert cpu_seconds(read(epoch_ad(RoutedToJobId='"77.0"', EpochAdType='"SPAWN"'))) == {"1.0": 200}
    disguise = {
        "EpochAdType": '"SPAWN"',
        "GridResource": '"batch slurm"',
        "MyNote": '"a\rCpusProvisioned = 1"',
    }
    assert cpu_seconds(read(history_ad(**disguise))) == {"1.0": 200}
    owner = b'*** Offset = 0 ClusterId = 1 ProcId = 0 Owner = "RunInstanceId" CompletionDate = 1\n'
    assert cpu_seconds(read(long_ad() + owner)) == {"1.0": 200}


@pytest.mark.parametrize(
    ("changes", "usage"),
    [
        ({"CpusProvisioned": None}, 100),
        ({"CpusProvisioned": None, "MachineAttrCpus0": 4, "RequestCpus": 1}, 400),
        ({"CpusProvisioned": "undefined", "RequestCpus": "2.5"}, 300),
        ({"RemoteWallClockTime": 101}, 202),
        ({"CompletionDate": T + 900}, 200),
        ({"JobCurrentStartDate": None}, 200),
        ({"JobCurrentStartDate": None, "JobStartDate": None}, 200),
        ({"JobStartDate": T - 50, "RemoteWallClockTime": 130}, 260),
        ({"JobStatus": 3, "CompletionDate": 0, "EnteredCurrentStatus": T + 9000}, 200),
        ({"JobUniverse": 11, "MaxHosts": 3}, 600),
    ],
)
def test_ads_of_other_versions(changes, usage):
    assert cpu_seconds(read(history_ad(**changes))) == {"1.0": usage}


def test_a_parallel_job_of_several_procs_is_flagged():
    (job,) = read(history_ad(JobUniverse=11, AllRemoteHosts='"s1@a,s2@a,s1@b"', RemoteHosts='"s1@a"'))
    assert (job.attempts[0].allocated.cpus, job.attempts[0].hosts) == (6, "a,b")
    assert job.flags == ["node-sizes-assumed"]


def test_the_group_comes_from_accountinggroup_when_that_is_all():
    (job,) = read(history_ad(AcctGroup=None, AccountingGroup='"group_cms.prod.bob"', RemoteUserCpu=3e9))
    assert job.account == "group_cms.prod"
    assert not job.HasField("used_cpu_millis")


def test_a_job_that_is_still_leaving_its_slot_is_not_finished():
    (job,) = read(queue_ad(T + 500, JobStatus=3, ShadowBday=T, EnteredCurrentStatus=T + 40))
    assert (job.finished, job.attempts[0].wall_seconds) == (False, 40)


def test_a_restart_does_not_count_the_first_part_of_a_run_twice():
    assert cpu_seconds(read(epoch_ad(RemoteWallClockTime=40, ShadowBday=T + 45))) == {"1.0": 200}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"QDate": None}, "QDate"),
        ({"Owner": None}, "Owner"),
        ({"JobCurrentStartDate": "17x"}, "not a number: 17x"),
        ({"RemoteWallClockTime": "1e12"}, "impossible times"),
        ({"CpusProvisioned": None, "RequestCpus": "TARGET.Cpus"}, "requestcpus is target.cpus"),
    ],
)
def test_a_bad_ad_is_set_aside_without_its_environment(changes, cause):
    bad = history_ad(ClusterId=2, Environment='"TOKEN=hush"', Env='"KEY=hush"', **changes)
    first, reject, last = read(history_ad() + bad + history_ad(ClusterId=3))
    assert (first.job_id, reject.local_id, last.job_id) == ("1.0", "2.0", "3.0")
    assert reject.place == "input:15"
    assert cause in reject.reason
    assert b"hush" not in reject.content
    assert list(files.reread(reject)) == [reject]


def test_a_reject_is_read_again_with_its_options():
    options = dataclasses.replace(OPTIONS, job_attributes=("Note",))
    (reject,) = read(epoch_ad(Owner=None, Note=7), options)
    reject.content += b'\nOwner = "alice"'
    assert list(files.reread(reject)) == read(epoch_ad(Note=7), options)
    with pytest.raises(InputError):
        list(files.reread(Reject(content_format="sacct")))


def test_without_a_schedds_name_the_ad_asks_for_one():
    (reject,) = read(history_ad(), dataclasses.replace(OPTIONS, cluster=None))
    assert "--cluster" in reject.reason


def test_part_of_an_ad_is_never_charged():
    _, reject = read(history_ad() + long_ad(ClusterId=2))
    assert (reject.reason, reject.local_id, reject.submit_time) == ("the ad is cut off", "2.0", T - 60)
    assert list(files.reread(reject)) == [reject]


def test_half_an_ad_does_not_spoil_the_next():
    content = (DATA / "history").read_bytes()
    reject, *rest = read(content[:2000].rpartition(b"\n")[0] + b"\n" + content)
    assert (reject.reason, reject.place) == ("the ad is cut off", "input:1")
    assert rest == read(content)


def test_per_job_files_that_were_joined_say_so():
    (reject,) = read(long_ad() + long_ad(ClusterId=2))
    assert "one by one" in reject.reason


@pytest.mark.parametrize("size", [MAX_AD_BYTES, 2 * MAX_AD_BYTES])
def test_a_huge_ad_is_set_aside(size):
    huge = history_ad(ClusterId=2, Args=f'"{"x" * size}"')
    _, reject, last = read(history_ad() + huge + history_ad(QDate=None))
    assert (reject.reason, reject.local_id) == ("the ad is over 4 MiB", "2.0")
    assert len(reject.content) <= 65536
    assert last.place == "input:30"


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_a_damaged_json_ad_does_not_stop_the_rest(form):
    path = DATA / f"cli/condor_history.{form}"
    reject, *rest = read(path.read_bytes().replace(b'"ClusterId": 8,', b'"ClusterId: {8,'))
    assert "not JSON" in reject.reason
    assert b"TRUTH=" not in reject.content
    assert rest == read(path)[1:]


def test_jobs_of_one_shape_keep_what_differs_between_them():
    sized = {"CpusProvisioned": None, "RequestCpus": "Cores"}
    jobs = read(
        history_ad(AcctGroup='"Juno"', Args='"İİİİ"')
        + history_ad(AcctGroup='"JUNO"').replace(b"AcctGroup = ", b"acctgroup=")
        + history_ad(Cores=3, **sized)
        + history_ad(Cores=5, **sized)
    )
    assert [job.account for job in jobs[:2]] == ["Juno", "JUNO"]
    assert [job.attempts[0].allocated.cpus for job in jobs[2:]] == [3, 5]


def test_a_slurm_job_cannot_pass_its_file_off_as_ads():
    assert not files.recognises(b"JobID|JobName|State\n1|x\nClusterId = 1\nProcId = 0\n|FAILED\n", OPTIONS)
