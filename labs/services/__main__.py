"""python -m labs.services"""

import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import click

from labs import schedulers
from labs.machines import Machine, documented, pause_option
from labs.roots import Root, expect, root_options
from tests.servers import software

PACKAGES = (*schedulers.PACKAGES, "ansible-core", "dbus", "jq", "sudo", "systemd-sysv")
UNITS = "gridtally-server gridtally-probe gridtally-condor gridtally-enforce.timer"


def gridtally(script):
    """Prepares the shell as an operator does on the server's host."""
    return documented("server.md", "export") + script


def install_server(machine):
    machine.run(documented("server.md", "useradd"))
    machine.wait_for(gridtally("gridtally sources"))
    year = datetime.now(UTC).year
    grant = {"id": "first", "project": "astro", "category": "CPU", "hours": 1000}
    site = {
        "site": "north",
        "timezone": "UTC",
        "categories": {"CPU": {}},
        "rules": [{"name": "all", "charge": {"CPU": {"cpus": 1}}}],
        "projects": {"astro": {"members": ["ann"]}},
        "grants": [grant | {"from": f"{year}-01-01", "to": f"{year + 1}-12-31"}],
    }
    machine.root.write("/root/site.yaml", json.dumps(site))
    machine.run(gridtally("gridtally apply /root/site.yaml"))


def install_probe_by_hand(machine):
    machine.run(documented("probes.md", "useradd"))
    machine.run(gridtally(documented("probes.md", "token create")) + "cp /etc/gridtally/token /root/token")
    server = {"address": "127.0.0.1:7443", "token_file": "/etc/gridtally/token"}
    settings = {"site": "north", "cluster": "hill", "poll_seconds": 5, "slurm": {"backfill_days": 1}}
    machine.root.write("/etc/gridtally/probe.yaml", json.dumps(settings | {"server": server}))
    machine.run(documented("probes.md", "systemctl enable"))


def install_probes_with_ansible(machine):
    play = "ANSIBLE_PIPELINING=1 ansible-playbook -f 1 -i /root/inventory.yml deploy/ansible/probes.yml"
    machine.output(play)
    expect(re.findall(r"changed=(\d+)", machine.output(play)), ["0", "0"], "a second play changes nothing")
    with machine.root.file("/etc/slurm/slurm.conf").open("a") as file:
        file.write(documented("slurm.md", "PrologSlurmctld"))
    machine.run("systemctl restart slurmctld")
    for name, settings in (("gridtally-probe", "probe.yaml"), ("gridtally-condor", "condor.yaml")):
        machine.wait_for(
            f"sudo -u {name} /opt/{name}/bin/gridtally-probe check --settings /etc/gridtally/{settings}"
        )


SBATCH = "sudo -iu ann sbatch --cpus-per-task 2 --wrap 'sleep 5'"
CONDOR_SUBMIT = (
    "sudo -iu ann condor_submit executable=/bin/sleep arguments=5 request_cpus=2"
    " accounting_group=astro -queue 1"
)


def run_jobs(machine):
    machine.run(f"{SBATCH}; {CONDOR_SUBMIT}")
    machine.wait_for('queued=$(squeue -h; condor_q -allusers -af ClusterId); [ -z "$queued" ]')


def check_charges(machine, counts, claim):
    finished = f"""jq -e 'map(select(.state == "COMPLETED")) | length >= {sum(counts.values())}'"""
    machine.wait_for(gridtally(f"gridtally jobs --output json | {finished}"))
    rows = json.loads(machine.output(gridtally("gridtally usage --by cluster,category --output json")))
    expect({row["cluster"]: row["runs"] for row in rows}, counts, claim)
    recorded = {
        "hill": machine.output("sacct -aXDn -S now-1day -o CPUTimeRAW"),
        "books": machine.output("condor_history -af 'CpusProvisioned * RemoteWallClockTime'"),
    }
    for row in rows:
        # HTCondor's own records of a run differ by up to 2 s, and each job has two CPUs.
        slack = 4 * row["runs"] if row["cluster"] == "books" else 0
        difference = abs(row["charged_seconds"] - sum(map(float, recorded[row["cluster"]].split())))
        expect(max(0, difference - slack), 0, f"the charges of {row['cluster']} are the scheduler's seconds")


def enforce(machine):
    machine.run(gridtally(documented("enforcement.md", "gridtally-enforce.timer")))
    for decision, accepted in (("suspend", 0), ("resume", 2)):
        machine.run(gridtally(f"gridtally {decision} astro --reason trial"))
        machine.wait_for("systemctl start gridtally-enforce")
        trial = f"sleep 10; {SBATCH} && echo accepted; {CONDOR_SUBMIT} && echo accepted; true"
        expect(machine.output(trial).count("accepted"), accepted, f"both schedulers obey `{decision}`")


def feed_ssm(machine):
    folder = "/var/spool/apel/outgoing"
    feeds = {"send": {"egi": {"format": "apel-jobs", "folder": folder, "every_seconds": 60}}}
    machine.root.write("/etc/gridtally/settings.yaml", json.dumps({"feeds": feeds}), 0o640)
    drop_in = f"[Service]\nSupplementaryGroups=apel\nReadWritePaths={folder}\n"
    machine.root.write("/etc/systemd/system/gridtally-server.service.d/ssm.conf", drop_in)
    machine.run(f"""
        useradd --system apel
        install -d -o apel -g apel -m 2770 {folder}
        systemctl daemon-reload
        systemctl restart gridtally-server
    """)
    # SSM locks a message with a link, reads it, and removes it.
    take = f"cd {folder}; for file in */??????????????; do ln $file $file.lck; cat $file; rm $file*; done"
    machine.wait_for(f"sudo -u apel sh -ec '{take}' | grep APEL-individual-job-message")
    click.echo("ok: SSM's user can take the server's messages")


def change_to_streaming(machine):
    machine.run(gridtally("gridtally backup /root/books.backup"))
    machine.run(
        f"systemd-run --unit servers --same-dir --setenv GRIDTALLY_CACHE={software().kafka.parent}"
        " /opt/gridtally/bin/python -m labs.services.servers /root/streaming.yaml"
    )
    machine.wait_for("test -s /root/streaming.yaml")
    machine.run("systemctl stop gridtally-probe gridtally-condor")
    machine.run("cp /root/streaming.yaml /etc/gridtally/settings.yaml; systemctl restart gridtally-server")
    machine.wait_for(gridtally("gridtally sources"))
    machine.run(gridtally("gridtally restore /root/books.backup"))
    machine.run("systemctl enable --now gridtally-worker@{1,2} gridtally-probe gridtally-condor")


def tell_the_story(machine):
    machine.run("bash -e /root/schedulers.sh")
    install_server(machine)
    install_probe_by_hand(machine)
    machine.run(SBATCH)
    check_charges(machine, {"hill": 1}, "a probe that was installed by hand reports a job")
    install_probes_with_ansible(machine)
    run_jobs(machine)
    check_charges(machine, {"hill": 2, "books": 1}, "the role's probes report their jobs")
    machine.wait_for('[ -z "$(ls /var/lib/condor/gridtally)" ]')
    enforce(machine)
    machine.run("systemctl stop gridtally-server")
    run_jobs(machine)
    for restart, jobs in ((machine.reboot, 5), (machine.crash, 6)):
        restart()
        machine.run(f"for unit in {UNITS}; do systemctl is-active --quiet $unit; done")
        machine.wait_for("sinfo -h -t idle | grep -q idle; condor_q")
        run_jobs(machine)
        check_charges(machine, {"hill": jobs, "books": jobs - 1}, f"no job is lost in a {restart.__name__}")
    feed_ssm(machine)
    change_to_streaming(machine)
    run_jobs(machine)
    check_charges(machine, {"hill": 7, "books": 6}, "the workers' units book jobs")
    restarts = machine.output("systemctl show --property NRestarts --value 'gridtally-*.service'")
    expect(set(restarts.split()), {"0"}, "systemd has had to restart no service")


@click.command()
@root_options
@click.option("--suite", default="trixie", show_default=True)
@pause_option
def main(folder, mirror, suite, pause):
    """Install the units and the Ansible role beside Slurm and HTCondor, charge jobs, and reboot."""
    base = Root.of(suite, folder, mirror)
    base.install(*PACKAGES)
    base.install_tests()
    base.store_wheels()
    with base.copy() as root:
        shutil.copytree(Path(__file__).with_name("files"), root.path, dirs_exist_ok=True)
        with Machine(root, f"--bind-ro={software().kafka.parent}", pause=pause) as machine:
            tell_the_story(machine)


if __name__ == "__main__":
    main()
