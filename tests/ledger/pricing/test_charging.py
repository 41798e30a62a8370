"""Rules, and the site file that holds them."""

import pytest

from gridtally_probe.wire.usage_pb2 import NodeShape, NodeShare
from tests.centre import JEAN_ZAY, at, job, site
from tests.ledger.records import record

START = "2026-03-10T08:00"
NODE = {"big": {"cores": 32, "cpus_per_core": 2, "gpus": 4, "memory_gib": 256}}


def charges(centre):
    return {
        row["job_id"]: {name: each / 3600 for name, each in row["charges"].items()}
        for row in centre.rows("jobs")
    }


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"charge": {"CPU": {"cores": 1, "memory_gib": 0.25}}}, {"CPU": 5 + 15}),
        ({"charge": {"CPU": {"cores": 1, "memory_gib": 0.25}}, "combine": "max"}, {"CPU": 15}),
        ({"charge": {"CPU": {"cpus": 1}, "GPU": {"gpus": 2}}}, {"CPU": 9, "GPU": 6}),
        ({"charge": {"CPU": {"nodes": 10}, "GPU": {"gpus:a100": 2, "gpus:v100": 1}}}, {"CPU": 10, "GPU": 4}),
        (
            {"charge": {"CPU": {"memory_gib": 1}, "GPU": {"gpus": 1}}, "whole_nodes": "always"},
            {"CPU": 256, "GPU": 4},
        ),
        ({"charge": {"CPU": {"cores": 0}}}, {"CPU": 0}),
    ],
)
def test_weights(embedded, rule, expected):
    embedded.apply(
        site(
            categories={"CPU": {}, "GPU": {}}, hardware=NODE, rules=[{"name": "r", "hardware": "big"} | rule]
        )
    )
    embedded.load(job(1, START, 1, 9, gpus=3, tres="mem=60G,gres/gpu:a100=1,gres/gpu:v100=2"))

    assert charges(embedded) == {"1": expected}
    assert embedded.rows("usage") == [{"runs": 1, "cpu_seconds": 9 * 3600, "gpu_seconds": 3 * 3600}]
    assert [row["runs"] for row in embedded.rows("usage", "--by", "category")] == [1] * len(expected)


@pytest.mark.parametrize("resource", ["memory", "disk"])
def test_jobs_that_differ_only_in_a_charged_size_have_their_own_prices(embedded, resource):
    rules = [{"name": "r", "charge": {"CPU": {"cpus": 1, f"{resource}_gib": 1}}}]
    embedded.apply(site(rules=rules))
    jobs = [record(number, at(START), 3600) for number in (1, 2)]
    for gib, one in enumerate(jobs, 1):
        setattr(one.attempts[0].allocated, f"{resource}_mib", gib * 1024)
    embedded.send(records=jobs)

    assert charges(embedded) == {"1": {"CPU": 2}, "2": {"CPU": 3}}


def test_the_first_matching_rule_applies(embedded):
    matches = [{"cluster": "beta"}, {"qos": ["dev", "deb*"], "partition": "cpu"}, {"account": "bio*"}]
    matches += [{"gpu_type": "A100"}, {"attributes": {"Reservation": "course"}}, {}]
    embedded.apply(
        site(
            rules=[
                {"name": f"r{n}", "match": m, "charge": {"CPU": {"nodes": n}}}
                for n, m in enumerate(matches, 1)
            ]
        )
    )
    embedded.load(
        job(1, START, 1, cluster="beta", qos="dev"),
        job(2, START, 1, qos="debug"),
        job(3, START, 1, account="biochem"),
        job(4, START, 1, gpus=1, tres="gres/gpu:a100=1"),
        job(6, START, 1, qos="dev", partition="long"),
    )
    embedded.send(records=[record(5, at(START), 3600, attributes={"reservation": "course"})])

    assert charges(embedded) == {str(number): {"CPU": number} for number in range(1, 7)}


def test_without_hardware_the_probes_node_shape_applies_node_by_node(embedded):
    embedded.apply(site(rules=[{"name": "r", "gpus_follow_cores": True, "charge": {"CPU": {"gpus": 1}}}]))
    shaped = record(1, at(START), 3600, cpus=24, gpus=2)
    attempt = shaped.attempts[0]
    attempt.allocated.nodes = 2
    attempt.node_shape.CopyFrom(NodeShape(cores=40, cpus_per_core=2, gpus=4))
    attempt.node_shares.extend([NodeShare(host="a", cpus=22, gpus=1), NodeShare(host="b", cpus=2, gpus=1)])

    embedded.send(records=[shaped, record(2, at(START), 3600)])

    assert charges(embedded) == {"1": {"CPU": 2 + 1}}
    [unpriced] = embedded.rows("rejects", "list")
    assert "give it `hardware`" in unpriced["reason"]


def test_a_job_without_a_rule_waits_for_one(centre):
    rule = {"name": "cpu", "match": {"partition": "cpu"}, "charge": {"CPU": {"cpus": 1}}}
    centre.apply(site(rules=[rule]))

    counts = centre.load(job(1, START, 1), job(2, START, 2, partition="new"), status=1)

    assert (counts["accepted"], counts["set_aside"]) == (1, 1)
    assert charges(centre) == {"1": {"CPU": 1}}
    [waiting] = centre.rows("rejects", "list")
    assert "partition 'new'" in waiting["reason"]
    assert "Set aside  not charged yet" in centre.run("explain", 2).stdout

    centre.apply(site())
    assert charges(centre) == {"1": {"CPU": 1}, "2": {"CPU": 2}}
    assert centre.rows("rejects", "list") == []


def test_a_quote_is_the_later_charge(embedded):
    embedded.run("apply", JEAN_ZAY)
    options = ["--account", "abc@v100", "--partition", "gpu_p13", "--cpus", 40, "--gpus", 1]

    for time in ("1-02:30:00", "26.5h", "1590"):
        [row] = embedded.rows("quote", *options, "--time", time)
        assert (row["project"], row["category"], row["charged_hours"]) == ("abc", "V100", 53)
    assert "no rule of jean-zay matches" in embedded.run("quote", "--time", "1h", status=1).stderr
    assert embedded.rows("jobs") == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "hardware: cpu\n",
            "hardware: cpus\n",
            ":21: rules[0].hardware: cpus is not under `hardware`; did you mean cpu?",
        ),
        ("{CPU: {cores: 1}}", "{CPU: {core: 1}}", ":23: rules[0].charge.CPU.core: unknown resource"),
        ("{A100: {gpus: 1}}", "{H100: {gpus: 1}}", "rules[3].charge.H100: H100 is not under `categories`"),
        ("{cores: 1}", "{cores: -1}", "rules[0].charge.CPU.cores: should be at least 0"),
        ("timezone:", "time_zone:", ":3: time_zone: unknown key"),
        (
            "Europe/Paris",
            "europe/paris",
            "timezone: unknown time zone 'europe/paris'; did you mean Europe/Paris?",
        ),
        ("hours: 40000", "hours: '40,000'", "grants[1].hours: '40,000' may be thousands or a decimal"),
        (
            "from: 2019-11-01",
            "from: 01/11/2019",
            "grants[0].from: '01/11/2019' may have the day or the month first",
        ),
        ("to: 2020-10-31", "to: 2019-10-31", "grants[0].to: 2019-10-31 is before `from`"),
        ("to: 2020-10-31", "to: 2020-02-30", "grants[0].to: '2020-02-30' is not a date"),
        (
            "id: prj1-v100-2019",
            "id: prj1-cpu-2019",
            "grants[1].id: prj1-cpu-2019 is the id of an earlier grant",
        ),
        ("title: JEAN-ZAY", "title: A\ntitle: B", ":3: title: this key appears twice"),
        ("  V100: {unit", "\tV100: {unit", ":7: not valid YAML"),
        ("title: JEAN-ZAY", "title: " + "[" * 50 + "]" * 50, "nested more than 20 deep"),
        ("title: JEAN-ZAY", "title: &a [*a]", "its aliases expand past"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_site_file_names_the_line_and_the_key(embedded, old, new, message):
    result = embedded.apply(JEAN_ZAY.read_text().replace(old, new, 1), status=1)

    assert "file1.yaml" in result.stderr
    assert message in result.stderr
    assert embedded.rows("journal") == []


def test_a_site_file_as_people_type_it_is_the_same_file(embedded):
    embedded.run("apply", JEAN_ZAY)
    typed = JEAN_ZAY.read_text().replace("\n", "\r\n").replace('"999999"', "999999")
    typed = (
        typed.replace("2020-10-31", "31/10/2020")
        .replace("2019-11-01", "1 Nov 2019")
        .replace("multi_node", "Multi-Node")
    )
    typed = typed.replace("hours: 1000000", "hours: 1 000 000").replace("[75, 90,", "[75%, 90%,")

    assert "unchanged" in embedded.apply("\ufeff" + typed).stdout


def test_the_table_of_jobs_names_their_sites_when_there_are_several(embedded):
    embedded.load(job(1, "2026-01-05T00:00", 2), options=["--site", "north"])
    assert "SITE" not in embedded.run("jobs").stdout
    embedded.load(job(1, "2026-01-06T00:00", 3), options=["--site", "south"])
    assert [line.split()[1] for line in embedded.run("jobs").stdout.splitlines()[1:]] == ["south", "north"]
