"""Invents scheduler output. A day's jobs depend on that day alone, so a later demo only adds jobs."""

from collections.abc import Iterator
from random import Random

from gridtally.operations.demo.sites import DAYS

SACCT_HEADER = (
    "JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|State|Submit|Start|End|ElapsedRaw|TotalCPU|"
    "NNodes|ReqTRES|AllocTRES|NodeList|TimelimitRaw|TRESUsageInTot|ConsumedEnergyRaw"
)
_IDLER = "bruno"
"""His jobs use little of what they ask for."""

_CLIMATE_SIZES = ((1, 20, 0), (1, 40, 0), (2, 60, 0), (4, 160, 0))
# Each row gives jobs a day, account, users, partition, and the (nodes, cores, GPUs) to choose from.
_SLURM = (
    (10, "climate@cpu", ("amara", "amara", "bruno"), "cpu", _CLIMATE_SIZES),
    (14, "proteins@cpu", ("bruno", "chen", "dara"), "cpu", ((1, 1, 0), (1, 4, 0), (1, 16, 0), (1, 40, 0))),
    (12, "proteins@v100", ("chen", "chen", "dara"), "v100", ((1, 10, 1), (1, 20, 1), (1, 20, 2), (1, 40, 4))),
    (5, "language@a100", ("elif", "elif", "dara"), "a100", ((1, 6, 1), (1, 24, 4), (1, 48, 8), (2, 96, 16))),
)
_HTCONDOR = ((22, "neutrino", ("farid", "gita")), (12, "cosmic", ("farid",)), (3, "climate", ("amara",)))
_MACHINES = (("wn01", 10.0, "neutrino"), ("wn02", 10.0, "neutrino"), ("wn03", 16.5, "cosmic"))


def _days(now: int) -> range:
    return range(now // 86_400 - DAYS, now // 86_400 + 1)


def _times(random: Random, day: int) -> tuple[int, int, int]:
    submit = day * 86_400 + random.randrange(86_400)
    start = submit + min(int(random.expovariate(1 / 1500)), 40_000)
    return submit, start, start + min(int(random.expovariate(1 / 19_000)) + 20, 72 * 3600)


def sacct_lines(now: int) -> Iterator[str]:
    yield SACCT_HEADER
    for day in _days(now):
        random = Random(f"slurm {day}")
        jobs = [
            (account, users, partition, sizes)
            for daily, account, users, partition, sizes in _SLURM
            for _ in range(daily)
        ]
        for number, (account, users, partition, sizes) in enumerate(jobs, day % 10_000 * 100):
            user, (nodes, cores, gpus) = random.choice(users), random.choice(sizes)
            submit, start, end = _times(random, day)
            state = random.choices(["COMPLETED", "FAILED", "TIMEOUT", "NODE_FAIL"], [88, 7, 4, 1])[0]
            first, efficiency = random.randrange(1, 12) % 3 + 1, random.uniform(0.5, 0.98)
            if start > now:
                continue
            elapsed = min(end, now) - start
            ending = f"{state}|{submit}|{start}|{end}" if end <= now else f"RUNNING|{submit}|{start}|Unknown"
            efficiency *= 0.1 if user == _IDLER else 1
            used = int(elapsed * cores * 2 * efficiency)
            rest = f"mem={cores * 4}G,node={nodes}" + (f",gres/gpu={gpus}" if gpus else "")
            numbers = f"{first:02}" if nodes == 1 else f"[{first:02}-{first + nodes - 1:02}]"
            yield (
                f"{number}|{number}|summit|{user}|{account}|{partition}|normal|{ending}|{elapsed}|"
                f"{used // 86_400}-{used // 3600 % 24:02}:{used // 60 % 60:02}:{used % 60:02}|{nodes}|"
                f"cpu={cores},{rest}|cpu={cores * 2},{rest}|{partition}-{numbers}|"
                f"{(end - start) // 60 if state == 'TIMEOUT' else 72 * 60}||"
            )
            if end <= now:
                use = f"mem={int(cores * 3500 * efficiency)}M,gres/gpuutil={int(gpus * 100 * efficiency)}"
                # Only the A100 nodes have meters. The others' energy is estimated.
                joules = int(elapsed * nodes * 3600 * efficiency) if partition == "a100" else ""
                step = f"{number}.0|{number}.0|summit||{account}|||{ending}|{elapsed}"
                yield f"{step}||{nodes}|||||{use}|{joules}"


def history_lines(now: int) -> Iterator[str]:
    for day in _days(now):
        random = Random(f"htcondor {day}")
        jobs = [(group, users) for daily, group, users in _HTCONDOR for _ in range(daily)]
        for number, (group, users) in enumerate(jobs):
            user, cpus = random.choice(users), random.choice((1, 1, 1, 8))
            (host, score, owner), (submit, start, end) = random.choice(_MACHINES), _times(random, day)
            ad = {
                "ClusterId": day % 10_000,
                "ProcId": number,
                "GlobalJobId": f'"ap1.harbour.example#{day % 10_000}.{number}#{submit}"',
                "Owner": f'"{user}"',
                "AcctGroup": f'"{group}"',
                "JobUniverse": 5,
                "JobStatus": 4,
                "ExitCode": int(random.random() < 0.05),
                "QDate": submit,
                "JobStartDate": start,
                "JobCurrentStartDate": start,
                "CompletionDate": end,
                "NumJobStarts": 1,
                "RemoteWallClockTime": float(end - start),
                "RemoteUserCpu": float(int((end - start) * cpus * random.uniform(0.7, 0.99))),
                "RequestCpus": cpus,
                "CpusProvisioned": cpus,
                "MemoryProvisioned": 2048 * cpus,
                "ResidentSetSize": 1024 * cpus * (900 + number * 25),
                "LastRemoteHost": f'"slot1_{number + 1}@{host}.harbour.example"',
                "MachineAttrHS23PerCore0": score,
                "MachineAttrOwnerGroup0": f'"{owner}"',
                "MachineAttrSharedSlot0": "true",
            }
            if end <= now:
                yield from (f"{name} = {value}" for name, value in ad.items())
                yield f'*** Offset = 0 ClusterId = {ad["ClusterId"]} ProcId = {number} Owner = "{user}"'
