"""Real jobs that idle, spin and allocate memory, read by an import and by the probe."""

import time

import pytest

from gridtally_probe.slurm.columns import EXPORT_COMMAND
from tests.probe.slurm.test_measurements import used, uses
from tests.probe.slurm.test_polling import Follower, runs
from tests.servers import wait_for

pytestmark = pytest.mark.servers

SCRIPTS = {
    "idle": "sleep 3",
    "spin": "srun -n2 perl -e '1 while (times)[0] + (times)[1] < 0.6'",
    "memory": """srun -n2 perl -e '$x = "a"; $x x= 100 * 2**20; sleep 3'""",
}


def test_efficiency_agrees_with_seff(slurm_lab, embedded):
    lab, began = slurm_lab, int(time.time())
    options = "-n2 --mem=1000M --acctg-freq=task=1"
    ids = {name: lab.submit("bob", options, script) for name, script in SCRIPTS.items()}
    lab.await_end(*ids.values())
    selection = f"-j {','.join(ids.values())}"
    wait_for(
        lambda: lab.run(f"sacct -nP {selection} -o State").split() == ["COMPLETED"] * 8, 20, what="the steps"
    )
    export = EXPORT_COMMAND.replace("-S YYYY-MM-DD -E now", selection)
    embedded.run("import", embedded.write(lab.run(f"env {export}"), ".sacct"))
    rows = {row["job"]: row for row in embedded.rows("efficiency", "--by", "job")}
    probed = {run.job_id: run for run in runs(Follower(lab).source().period(began, int(time.time()) + 1))}

    from_json = dict(zip(ids.values(), uses(lab.run(f"sacct --json {selection}")), strict=True))
    for job in ids.values():
        # The JSON's CPU time is cut to milliseconds for each step, and sacct's table's for the whole job.
        assert from_json[job] == (pytest.approx(probed[job].used_cpu_millis, abs=2), *used(probed[job])[1:])
        # seff adds up the steps' CPU time, and takes the step whose tasks' memory peaks add up to the most.
        of_job = f"where job_db_inx = (select max(job_db_inx) from jz_job_table where id_job = {job})"
        columns = "user_sec + sys_sec + (user_usec + sys_usec) / 1e6, tres_usage_in_tot"
        steps = lab.sql(f"select {columns} from jz_step_table {of_job}")
        cpu_seconds, memory = 0, 0
        for seconds, tres in map(str.split, steps.splitlines()):
            cpu_seconds += float(seconds)
            memory = max(memory, int(dict(item.split("=") for item in tres.split(",")).get("2", 0)))
        core_seconds = int(lab.run(f"sacct -nXP -j {job} -o CPUTimeRAW"))
        assert rows[job]["cpu_efficiency_percent"] == pytest.approx(
            100 * int(cpu_seconds + 0.5) / core_seconds
        )
        assert rows[job]["memory_efficiency_percent"] == pytest.approx(memory / 2**20 / 10, abs=0.1)
        assert probed[job].used_cpu_millis == pytest.approx(cpu_seconds * 1000, abs=2)
        assert probed[job].peak_memory_mib == pytest.approx(memory / 2**20, abs=1)
    assert rows[ids["idle"]]["cpu_efficiency_percent"] == 0 < rows[ids["spin"]]["cpu_efficiency_percent"]
    assert 20 < rows[ids["memory"]]["memory_efficiency_percent"] < 45
