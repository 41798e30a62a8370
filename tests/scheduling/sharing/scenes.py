"""A pool that three experiments own, and its jobs as HTCondor's history has them."""

import time
from itertools import count

from tests import centre
from tests.probe.htcondor.scenes import history_ad

_ids = count(1)

HOSTS = [
    {"names": "bes[01-09]", "owner": "bes", "hardware": "node"},
    {"names": "bes10", "owner": "bes", "hardware": "node", "shared": True},
    {"names": "juno[1-2].example.org", "owner": "group_juno", "hardware": "node"},
    {"names": "juno[3-8].example.org", "owner": "JUNO", "hardware": "node", "shared": True},
    {"names": "dyb[1-2]", "owner": "dyb", "hardware": "node", "shared": True},
]


def ihep(**keys):
    """bes has 100 CPUs and shares 10, juno 80 and 60, dyb 20 and 20."""
    usual = {"hardware": {"node": {"cores": 5, "cpus_per_core": 2}}, "hosts": HOSTS}
    return centre.site(**usual | {"site": "ihep", "projects": {"reco": {"group": "juno"}}} | keys)


def ad(account, host, start, seconds, cpus=1, user="alice", exit_code=0):
    end = start + seconds
    return history_ad(
        end,
        ClusterId=next(_ids),
        AcctGroup=f'"{account}"',
        Owner=f'"{user}"',
        LastRemoteHost=f'"slot1@{host}"',
        CpusProvisioned=cpus,
        QDate=start - 60,
        JobStartDate=start,
        JobCurrentStartDate=start,
        CompletionDate=end,
        EnteredCurrentStatus=end,
        RemoteWallClockTime=seconds,
        ExitCode=exit_code,
    )


def load(books, ads):
    books.run("import", books.write(b"".join(ads)), "--cluster", "ap01")


def yesterday():
    """A whole day of five jobs, in which bes borrows 40 CPUs from juno."""
    start = (int(time.time()) // 86_400 - 1) * 86_400
    jobs = [
        ("group_bes", "bes01.example.org", 90),
        ("group_bes.sim", "juno3.example.org", 40),
        ("group_juno", "juno1.example.org", 5),
        ("reco", "juno2.example.org", 15),
        ("group_cms", "login1.example.org", 2),
    ]
    return [ad(account, host, start, 86_400, cpus) for account, host, cpus in jobs]


def black_hole(host, start, jobs=12):
    users = ("alice", "bob", "carol")
    return [ad("group_bes", host, start + n, 3, user=users[n % 3], exit_code=127) for n in range(jobs)]


def sound_work(start):
    return [
        ad("group_bes", f"bes0{n}.example.org", start, 300, user=user)
        for n in range(4, 10)
        for user in ("alice", "bob")
    ]
