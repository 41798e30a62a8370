"""The generated configuration, read by HTCondor's own library. No pool is started."""

import re

import pytest

from gridtally.scheduling.control.quoting import UnsafeNameError, classad_string, config_name, slurm_name
from tests.centre import site
from tests.scheduling.scenes import grant, odd_names, pool_folder, use

classad = pytest.importorskip("classad2", reason="pip install htcondor")


@pytest.fixture
def read(embedded, monkeypatch):
    """Gives the values of the folder's files, read after the site's own lines."""
    folder = pool_folder(embedded)

    def read(*own):
        path = folder.parent / "condor_config"
        path.write_text("\n".join([f"LOCAL_CONFIG_DIR = {folder}", *own, ""]))
        monkeypatch.setenv("CONDOR_CONFIG", str(path))
        import htcondor2

        htcondor2.reload_config()
        return htcondor2.param

    return read


def value(expression, **attributes):
    return classad.ExprTree(expression).eval(classad.ClassAd(attributes))


def test_limits_add_to_the_sites_configuration(embedded, read):
    grants = [grant(name, "CPU", 10, last=-2) for name in ("bes", "hep")]
    grants += [grant(name, "CPU", 10) for name in ("juno", "hep.cms")]
    embedded.apply(site(ceiling=125, projects={"bes": {"members": "ann"}}, grants=grants))
    use(embedded, 1, "juno", 11)
    assert "hep keeps its quota, as hep.cms draws on it" in embedded.run("enforce", "--apply").stderr
    quotas = [f"GROUP_QUOTA_{name} = 32" for name in ("bes", "juno", "hep")]
    config = read(
        "GROUP_NAMES = hep", "SUBMIT_REQUIREMENT_NAMES = Own", "PREEMPTION_REQUIREMENTS = true", *quotas
    )
    assert config["GROUP_NAMES"] == "hep bes juno"
    assert config["SUBMIT_REQUIREMENT_NAMES"] == "Own GridtallyHours GridtallyFits"
    assert [str(config[f"GROUP_QUOTA_{name}"]) for name in ("bes", "juno", "hep")] == ["0", "0", "32"]
    assert [value(str(config[f"GROUP_ACCEPT_SURPLUS_{name}"])) for name in ("bes", "juno")] == [False, True]
    preempts = config["PREEMPTION_REQUIREMENTS"]
    assert [value(preempts, RemoteGroup="juno"), value(preempts, RemoteGroup="x"), value(preempts)] == [
        False,
        True,
        True,
    ]

    def admits(owner="bob", **attributes):
        return value(config["SUBMIT_REQUIREMENT_GridtallyHours"], Owner=owner, **attributes)

    assert [admits(), admits("ann", AcctGroup="juno"), admits(AccountingGroup="hep.cms.bob")] == [True] * 3
    assert [admits("ann"), admits(AcctGroup="BES@x"), admits(AccountingGroup="bes.bob")] == [False] * 3


def test_names_stay_text(embedded, read):
    names = [f"n{number}{name}z".replace("@", "") for number, name in enumerate(odd_names(3, 80))]
    projects = {name: {"members": [name], "job_defaults": {"Label": name, name: "1"}} for name in names}
    grants = [grant(name, "CPU", 1, last=-2) for name in names]
    embedded.apply(site(projects=projects, grants=grants))
    warnings = embedded.run("enforce", "--apply").stderr
    embedded.run("submit-checks", "--apply")
    config = read()
    requirement = config["SUBMIT_REQUIREMENT_GridtallyHours"]
    assert value(requirement, Owner="bob", AcctGroup="other") is True
    for name in names:
        if "\\" in name:
            assert f"{name!r} cannot be given to HTCondor" in warnings
        else:
            assert value(requirement, Owner="bob", AcctGroup=name) is False
            assert value(requirement, Owner=name) is False
    folder = embedded.folder / "condor"
    for line in (folder / "gridtally-submit-checks.map").read_text().splitlines()[1:]:
        assert re.fullmatch(r"\* [\w:.@+-]+ [\w.@+,-]+", line, re.ASCII)
    text = (folder / "config.d/95-gridtally-submit-checks.conf").read_text()
    assert not re.search(r"\$(\$|[A-Z]+\(|\((LOG|X)\))", text)
    labels = [value(label) for label in re.findall(r"DEFAULT Label (.*)", text)]
    assert sorted(labels) == sorted(name for name in names if "\\" not in name)


def test_a_text_comes_through_the_configuration_and_both_syntaxes(read):
    texts = [text for text in odd_names(4, 200) if "\\" not in text]
    config = read(*(f"T{number} = {classad_string(text)}" for number, text in enumerate(texts)))
    for number, text in enumerate(texts):
        assert value(config[f"T{number}"]) == text
        if text.isascii():
            assert classad.parseOne(f"T = {config[f'T{number}']}\n", classad.ParserType.Old).eval("T") == text


@pytest.mark.parametrize("check", [slurm_name, config_name])
@pytest.mark.parametrize(
    "name", ["", "a,b", "a b", "a=b", "a'b", 'a"b', "-i", "a\n", "$(X)", "a|b", "a/b", "é"]
)
def test_a_name_that_cannot_be_quoted_is_refused(check, name):
    with pytest.raises(UnsafeNameError):
        check(name)
