"""Every export of a real Slurm tells the same of its jobs."""

import pytest

from gridtally_probe.slurm.columns import BILLING_COLUMNS
from tests.probe.slurm.exports import DATA, charged, read, rejects, runs
from tests.servers import wait_for

JOBS = (
    "-A abc@v100 -p gpu_p13 -N2 --gres=gpu:v100:2",
    "-A abc@cpu --array=4-5 -c3",
    "-A abc@v100 -p gpu_p2 --gres=gpu:v100:1 : -A abc@v100 -n2",
)


@pytest.mark.servers
def test_every_export_gives_the_same_runs(slurm_lab):
    lab = slurm_lab
    ids = [lab.submit("alice", f"-J 'two words' {options}", "sleep 1") for options in JOBS]
    lab.await_end()
    sacct = f"sacct -a -j {','.join(ids)}"
    wait_for(lambda: lab.run(f"{sacct} -XPn -o State,NodeList,Partition").count("COMPLETED") == 5)
    lab.await_database()
    exports = {
        "sacct.psv": lab.run(f"{sacct} -P -o {BILLING_COLUMNS},JobName"),
        "sacct-all.psv": lab.run(f"{sacct} -P -o ALL"),
        "sacct-aligned.txt": lab.run(f"{sacct} -o {BILLING_COLUMNS.replace(',', '%90,')},JobName%20"),
        "sacct.json": lab.run(f"{sacct} --json"),
        "scontrol.txt": "".join(lab.run(f"scontrol -d show job {job}") for job in ids),
        "scontrol-lines.txt": "".join(lab.run(f"scontrol -o show job {job}") for job in ids),
        "jobcomp.txt": (lab.folder / "log/jobcomp").read_text(),
    }
    assert_the_same_runs(exports)


def test_the_exports_of_slurm_26_05_give_the_same_runs():
    exports = {path.name: path.read_text() for path in (DATA / "slurm/26.05").iterdir()}
    assert len(exports) == 5
    assert_the_same_runs(exports)


def assert_the_same_runs(exports):
    def told_by(name):
        readings = read(exports[name], cluster="jz")
        assert not rejects(readings), name
        return {run.local_id: (run.name, *charged(run)) for run in runs(readings)}

    expected = told_by("sacct.psv")
    assert len(expected) == 5
    for name in exports.keys() - {"jobcomp.txt"}:
        assert told_by(name) == expected, name
    logged = told_by("jobcomp.txt")
    # The log has only the requested resources, so just the owner and the times are compared.
    assert {job: logged[job][:10] for job in expected} == {job: expected[job][:10] for job in expected}
