"""The probe reads a site's storage command. The samples are written by hand, in the tools' formats."""

import json
from decimal import Decimal

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.storage.quotas import read_quotas
from tests.centre import site
from tests.probe.test_commands import probe
from tests.servers import wait_for

LUSTRE = """\
Disk quotas for prj 4711 (pid 4711):
     Filesystem  kbytes   quota   limit   grace   files   quota   limit   grace
       /scratch 2147483648* 1073741824 4294967296 6d23h59m56s     120       0       0       -
pid 4711 is using default file quota setting
Disk quotas for grp bio (gid 5002):
     Filesystem    used   quota   limit   grace   files   quota   limit   grace
/lustre/a/long/path
                   512G      0k      1T       -      13       0       0       -
work-OST0000_UUID
                   256G       -      0k       -       -       -       -       -
Disk quotas for prj 4712 (pid 4712):
     Filesystem  kbytes   quota   limit   grace   files   quota   limit   grace
       /scratch [1024]        0       0       -     [3]       0       0       -
Some errors happened when getting quota info. Some devices may be not working or deactivated.
"""
HEADER = (
    "mmrepquota::HEADER:version:reserved:reserved:filesystemName:quotaType:id:name:blockUsage:blockQuota:"
    "blockLimit:blockInDoubt:blockGrace:filesUsage:filesQuota:filesLimit:filesInDoubt:filesGrace:remarks:"
    "quota:defQuota:fid:filesetname:"
)


def gpfs_row(filesystem, kind, number, name, tib, fileset=""):
    rest = f"0:0:64:none:9:0:0:0:none:i:on:off:{fileset}::"
    return f"mmrepquota::0:1:::{filesystem}:{kind}:{number}:{name}:{tib * 2**30}:{rest}"


def test_lustre_gives_projects_and_groups_but_no_inaccurate_figure():
    *stored, problem = read_quotas(LUSTRE)
    assert stored == [("4711", "/scratch", 2), ("bio", "/lustre/a/long/path", Decimal("0.5"))]
    assert "4712 on /scratch inaccurate" in problem
    assert list(read_quotas(LUSTRE.replace(" ", "\N{NO-BREAK SPACE}"))) == [*stored, problem]


def test_lustre_gives_every_mount_under_one_title():
    lines = [
        *LUSTRE.splitlines()[:3],
        "/a/long/path/to/work",
        "    3T 0k 0k - 1 0 0 -",
        " /home 1T 0k 0k - 1 0 0 -",
    ]
    assert [stored[1:] for stored in read_quotas("\n".join(lines))] == [
        ("/scratch", 2),
        ("/a/long/path/to/work", 3),
        ("/home", 1),
    ]


def test_gpfs_gives_filesets_or_else_groups_and_never_both():
    lines = [
        "*** Report for USR GRP FILESET quotas on work",
        HEADER,
        gpfs_row("work", "FILESET", 0, "root", 9),
        gpfs_row("work", "FILESET", 1, "astro%3Aold", 3),
        gpfs_row("work", "GRP", 500, "astro", 3, 1),
        gpfs_row("work", "USR", 700, "ann", 3, 1),
        "*** Report for GRP quotas on store",
        HEADER,
        gpfs_row("store", "GRP", 501, "bio", 1, 1),
        gpfs_row("store", "GRP", 501, "bio", 4, 2),
        "mmrepquota::0:1:::store:GRP:502:geo:10737",
    ]
    problem, *stored = read_quotas("\n".join(lines))
    assert stored == [("astro:old", "work", 3), ("bio", "store", 5)]
    assert "line 11" in problem


def test_other_output_is_refused_with_the_formats():
    with pytest.raises(InputError, match=r"starts with 'Permission denied'.*mmrepquota -Y"):
        list(read_quotas("Permission denied\n"))


def test_the_days_last_reading_reaches_the_books_and_an_import_corrects_it(centre, tmp_path):
    centre.apply(site(projects={"astro": {"aliases": [{"name": "4711"}]}}))
    output, settings = tmp_path / "quota.txt", tmp_path / "probe.yaml"
    keys = {"site": "north", "timezone": "UTC", "storage": {"command": ["cat", str(output)]}}
    keys |= {"spool": {"directory": str(tmp_path / "spool")}, "server": {"address": centre.serve()}}
    settings.write_text(json.dumps(keys))

    def poll(text):
        output.write_text(text)
        result = probe("run", "--once", "--settings", settings, env={"GRIDTALLY_TOKEN": "admin-secret"})
        assert result.exit_code == 0, result.output
        wait_for(lambda: not centre.service.backlog())
        return {row["project"]: row["tib"] for row in centre.rows("storage")}

    assert poll(LUSTRE) == {"astro": 2, "bio": 0.5}
    assert "inaccurate" in centre.rows("sources")[0]["problems"][0]
    assert poll("project,filesystem,tib\n4711,scratch,3\n") == {"astro": 3, "bio": 0.5}
    today = centre.rows("storage", "--project", "astro")[-1]["from"]
    centre.run("import", centre.write(f"date,project,filesystem,tib\n{today},4711,scratch,1\n"))
    assert poll("project,filesystem,tib\n4711,scratch,4\n")["astro"] == 1
    output.unlink()
    assert (
        "cat failed (1)"
        in probe("check", "--settings", settings, env={"GRIDTALLY_TOKEN": "admin-secret"}).output
    )
