import csv

import pytest
import yaml

from tests.centre import DATA, job

SLURM = DATA / "slurm"
SAVED = [
    SLURM / name
    for name in ("sacctmgr-dump.cfg", "sacctmgr-qos.psv", "scontrol-partition.txt", "scontrol-node.txt")
]
DUMP = """Cluster - 'alpha':Fairshare=1
Parent - 'root'
Account - 'physics':Description='physics: the department':Fairshare=10:GrpTRESMins=billing=999999
Parent - 'physics'
Account - 'astro':Description='it's about stars':Organization='uni a':\
GrpTRESMins=billing=6000,gres/gpu:a100=90,mem=5:MaxJobs=3
Account - 'no':Description='no':Organization='physics'
Parent - 'astro'
User - 'ann':DefaultAccount='astro':Coordinator='astro':GrpTRESMins=cpu=5
User - 'bob':Partition='gpu':DefaultAccount='astro'
"""
CONF = """ClusterName=alpha
PriorityFlags=CALCULATE_RUNNING,MAX_TRES
NodeName=DEFAULT Sockets=2 CoresPerSocket=16 RealMemory=262144
NodeName=n[1-9] ThreadsPerCore=2
NodeName=g1 Gres=gpu:a100:4,shard:8  # NodeName=old
PartitionName=DEFAULT TRESBillingWeights="CPU=1.0,Mem=0.25G"
PartitionName=cpu Nodes=n[1-9]
PartitionName=gpu Nodes=g1 \\
    TRESBillingWeights="CPU=0.5,Mem=0.001,GRES/gpu:a100=8,License/matlab=2"
"""
QOS = "Name|UsageFactor\nnormal|1.000000\nurgent|2.500000\nfree|0.000000\n"


def init(centre, *arguments, status=0):
    options = ["--site-file", centre.folder / "site.yaml", "--timezone", "UTC"]
    return centre.run("init", *arguments, *options, status=status)


def charges(centre):
    return {row["job_id"]: row["charges"] for row in centre.rows("jobs")}


def slurms_billing(rows):
    """Returns billing x elapsed seconds of each job in sacct's rows."""
    seconds = {}
    for row in rows:
        if tres := dict(item.split("=") for item in row["AllocTRES"].split(",") if item):
            seconds[row["JobID"]] = seconds.get(row["JobID"], 0) + int(tres.get("billing", 0)) * int(
                row["ElapsedRaw"]
            )
    return seconds


def charged_seconds(centre):
    seconds = {}
    for row in centre.rows("jobs"):
        seconds[row["job_id"]] = seconds.get(row["job_id"], 0) + sum(row["charges"].values())
    return seconds


def test_saved_output_and_one_import_give_slurms_own_billing(centre):
    init(centre, *SAVED)
    centre.run("import", SLURM / "sacct-no-free-text.psv")
    with (SLURM / "sacct-no-free-text.psv").open() as file:
        expected = slurms_billing(csv.DictReader(file, delimiter="|"))
    # Job 52 was resized, and Slurm counts the time before that in both of its rows.
    assert charged_seconds(centre) == expected | {"52": expected["52"] - 28}
    assert not [
        row["flags"]
        for row in centre.rows("jobs")
        if "suffix" in str(row["flags"]) or "member" in str(row["flags"])
    ]
    assert [row["project"] for row in centre.rows("registry", "show", "projects")] == ["abc", "xyz"]
    assert "No change" in init(centre, *SAVED).stdout


def test_weights_factors_limits_and_coordinators_are_carried_over(embedded):
    files = [embedded.write(text) for text in (DUMP, CONF, QOS)]
    notes = init(embedded, *files, "--from", "2026-01-01").stderr
    for left_out in (
        "License/matlab=2 (gpu)",
        "ann in astro",
        "no project: physics",
        "mem=5",
        "maxjobs",
        "fair-share",
    ):
        assert left_out in notes
    embedded.load(
        job(1, "2026-03-01", 1, cpus=2, tres="mem=15G"),
        job(2, "2026-03-01", 1, cpus=2, tres="mem=15G", qos="urgent"),
        job(3, "2026-03-01", 1, cpus=8, gpus=1, tres="gres/gpu:a100=1,mem=9000M", partition="gpu"),
        job(4, "2026-03-01", 1, cpus=64, qos="free"),
    )
    assert charges(embedded) == {
        "1": {"BILLING": 3 * 3600},
        "2": {"BILLING": 7.5 * 3600},
        "3": {"BILLING": 9 * 3600, "GPU_A100": 3600},
        "4": {"BILLING": 0},
    }
    assert "rounded down" in embedded.run("explain", "1").stdout
    granted = {row["category"]: (row["granted_hours"], row["to"]) for row in embedded.rows("grant", "list")}
    assert granted == {"BILLING": (100, "2026-12-31"), "GPU_A100": (1.5, "2026-12-31")}
    astro, no = embedded.rows("registry", "show", "projects")
    assert (astro["title"], astro["group"], astro["leaders"], astro["members"]) == (
        "it's about stars",
        "physics",
        ["ann"],
        ["bob"],
    )
    assert (astro["labels"], no["project"], no["title"], no["labels"]) == (
        "organisation=uni a",
        "no",
        None,
        None,
    )
    written = yaml.safe_load((embedded.folder / "site.yaml").read_text())
    assert list(written["hardware"].values()) == [
        {"cores": 32, "cpus_per_core": 2, "memory_gib": 256},
        {"cores": 32, "gpus": 4, "memory_gib": 256},
    ]


def test_accounts_with_a_suffix_keep_their_separate_limits(embedded):
    listing = (
        "Account|User|GrpTRESMins\nabc@cpu||cpu=600\nabc@cpu|ann|\nabc@v100||gres/gpu=120\nabc@v100|ann|\n"
    )
    init(embedded, embedded.write(listing), "--from", "2026-01-01")
    embedded.load(
        job(1, "2026-03-01", 1, 4, account="abc@cpu"), job(2, "2026-03-01", 1, 4, gpus=1, account="abc@v100")
    )
    assert embedded.balance(project="abc")["remaining_hours"] == 6
    assert embedded.balance(project="abc", category="V100")["remaining_hours"] == 1


def test_nothing_of_the_operators_is_replaced_without_force(embedded):
    dump, path = embedded.write(DUMP), embedded.folder / "site.yaml"
    assert "site: alpha" in init(embedded, dump, "--dry-run").stdout
    assert not path.exists()
    assert not embedded.rows("journal")
    init(embedded, dump)
    path.write_text(edited := path.read_text() + "title: mine\n")
    assert "exists" in init(embedded, dump, status=1).stderr
    assert path.read_text() == edited
    embedded.run("apply", path)
    path.unlink()
    assert "the books have another site file" in init(embedded, dump, status=1).stderr
    init(embedded, dump, "--force")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hello\n", "neither output of scontrol"),
        ("PartitionName=a TRESBillingWeights=CPU=much\n", ":1: TRESBillingWeights of a: cannot read"),
        ("NodeName=a CPUs=many\n", ":1: cannot read the name or size"),
        ("Name|UsageFactor\nodd|-1\n", ":2: UsageFactor"),
        ("Cluster|Account|User\na|x|ann\nb|x|ann\n", "choose with --cluster"),
    ],
    ids=["prose", "weight", "node", "factor", "clusters"],
)
def test_bad_input_is_named_and_writes_nothing(embedded, text, cause):
    assert cause in init(embedded, embedded.write(text), status=1).stderr
    assert not (embedded.folder / "site.yaml").exists()


def test_max_tres_gres_adds_gpus_to_the_largest_other_resource(embedded):
    init(embedded, embedded.write(CONF.replace("MAX_TRES", "MAX_TRES_GRES")))
    embedded.load(job(1, "2026-03-01", 1, 8, gpus=1, tres="gres/gpu:a100=1,mem=9000M", partition="gpu"))
    assert charges(embedded) == {"1": {"BILLING": (9 + 8) * 3600}}
