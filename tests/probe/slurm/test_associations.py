"""A real Slurm's associations, from the probe to what a user may see."""

import json

import pytest

from gridtally_probe.daemon import Probe
from gridtally_probe.settings import load
from tests.api.rig import as_person, token

pytestmark = pytest.mark.servers


def test_slurms_associations_decide_who_sees_a_project(slurm_lab, embedded):
    slurm = {"bin_directory": str(slurm_lab.bin_directory()), "backfill_days": 0}
    secret = embedded.write(token(embedded, "probe", "--site", "north"))
    keys = {"site": "north", "cluster": "called-otherwise", "snapshot_seconds": 0, "slurm": slurm}
    keys["spool"] = {"directory": str(embedded.folder / "spool")}
    keys["server"] = {"address": embedded.serve(), "token_file": str(secret)}
    settings = load(str(embedded.write(json.dumps(keys), ".yaml")))
    people = {login: as_person(embedded, login) for login in ("alice", "bob", "carol", "root", "probe")}

    def projects_after_a_poll():
        probe = Probe(settings, settings.source(), settings.sender)
        assert probe.run_once()
        probe.close()
        return {
            login: embedded.rows("token", "whoami", **who)[0]["projects"] for login, who in people.items()
        }

    expected = {"alice": ["abc"], "bob": ["abc", "xyz"], "carol": ["xyz"], "root": [], "probe": []}
    assert projects_after_a_poll() == expected

    try:
        for change in (
            "add cluster elsewhere",
            "add account faraway cluster=elsewhere",
            "add user alice account=faraway cluster=elsewhere",
            "add account faculty cluster=jz",
            "add account team parent=faculty cluster=jz",
            "add user carol account=faculty cluster=jz",
            "add user bob account=team cluster=jz",
        ):
            slurm_lab.run(f"sacctmgr -i {change}")
        more = {"bob": ["abc", "team", "xyz"], "carol": ["faculty", "xyz"]}
        assert projects_after_a_poll() == expected | more
    finally:
        slurm_lab.run("sacctmgr -i delete cluster elsewhere")
        slurm_lab.run("sacctmgr -i delete user bob,carol account=team,faculty")
        slurm_lab.run("sacctmgr -i delete account team")
        slurm_lab.run("sacctmgr -i delete account faculty")
    assert projects_after_a_poll() == expected
