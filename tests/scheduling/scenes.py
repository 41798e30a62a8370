"""Settings and dates for stories that happen today."""

import random
import time
from datetime import UTC, datetime, timedelta

import yaml

from tests import centre


def day(offset):
    return (datetime.now(UTC).date() + timedelta(offset)).isoformat()


def grant(project, category, hours, first=-100, last=100, **keys):
    name = keys.pop("id", f"{project}-{category}")
    return centre.grant(name, hours, day(first), day(last), project, category, **keys)


def use(books, job_id, account, hours, *, site=None, **columns):
    """A job of one CPU, or of one GPU, that started 30 days ago."""
    row = centre.job(job_id, int(time.time()) - 30 * 86_400, hours, account=account, **columns)
    books.load(row, options=("--site", site) if site else ())


def top_up(books, project, category, hours):
    options = ("--project", project, "--category", category, "--hours", hours)
    books.run("grant", "add", *options, "--reason", "top-up")


def configure(books, **sections):
    (books.home / "settings.yaml").write_text(yaml.safe_dump(sections))


def pool_folder(books, **keys):
    """Settings for HTCondor files that are only written."""
    folder = books.folder / "condor/config.d"
    folder.mkdir(parents=True, exist_ok=True)
    configure(books, htcondor={"config_directory": str(folder), "reconfig": False} | keys)
    return folder


def jean_zay(**keys):
    rules = [
        {"name": "cpu", "match": {"partition": "cpu*"}, "charge": {"CPU": {"cpus": 1}}},
        {"name": "a100", "match": {"partition": "gpu_p5"}, "charge": {"A100": {"gpus": 1}}},
        {"name": "v100", "match": {"partition": "gpu*"}, "charge": {"V100": {"gpus": 1}}},
    ]
    projects = {"abc": {"members": ["alice", "bob"]}, "xyz": {"members": ["bob", "carol"]}}
    categories = {"CPU": {}, "V100": {}, "A100": {}}
    return centre.site(
        **{"ceiling": 125, "categories": categories, "rules": rules, "projects": projects} | keys
    )


def odd_names(seed, count):
    """Made of what means something to a shell, sacctmgr, Lua, ClassAds or HTCondor's configuration."""
    pieces = [
        *"\"'`\\$%,;=#{}[]()|@ é名a.-",
        "$(LOG)",
        "$ENV(HOME)",
        "$$(X)",
        "]]",
        "--",
        "@end",
        '" || true',
        "%41",
    ]
    rng = random.Random(seed)
    return ["".join(rng.choices(pieces, k=rng.randint(1, 5))) for _ in range(count)]
