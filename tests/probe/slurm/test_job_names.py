"""sacct -P escapes nothing, and users choose the names."""

import random

import pytest

from tests.probe.slurm.exports import charged, export, read, records, rejects, totals

FORGED = export({"JobID": "99", "JobIDRaw": "99", "User": "eve"}).splitlines()[1]


@pytest.mark.parametrize("last", ["Submit", "JobName", "Comment"])
def test_delimiters_and_line_breaks_in_texts_change_no_charge(last):
    rng = random.Random(1)

    def text():
        return "".join(rng.choices(["|", "\n", "\r", "a", "é", " ", '"', "x=1", "\x1f"], k=rng.randrange(7)))

    jobs = [{"JobName": text(), "Comment": text()} for _ in range(400)]
    readings = read(export(*jobs, last=last))
    assert not rejects(readings)
    assert list(map(charged, readings)) == list(map(charged, read(export(*[{}] * 400))))


@pytest.mark.parametrize("name", [f"x\n{FORGED}", f"x\n{FORGED}\n", FORGED, f"{FORGED}\nx"])
def test_a_name_that_holds_a_row_is_not_believed(name):
    readings = read(export({}, {"JobName": name}, {}))
    assert any(reject.local_id == "2" for reject in rejects(readings))
    believed = [record for record in records(readings) if record.local_id != "99" or not record.flags]
    assert [record.local_id for record in believed] == ["1", "3"]


def test_a_perfect_imitation_cannot_be_told_so_such_files_get_a_warning(caplog):
    read(export({}, without="JobName"))
    assert not caplog.text
    before, after = FORGED.split("sim")
    assert totals(read(export({"JobName": f"x{after}\n{before}y"})))[0] == 2
    assert "jobs has columns that users write (jobname)" in caplog.text


@pytest.mark.parametrize("last", [None, "JobName", "AllocTRES", "ElapsedRaw", "Account", "End"])
def test_a_file_cut_at_any_byte_charges_the_last_job_rightly_or_sets_it_aside(last):
    whole = export({}, {"NodeList": "n[1-2]"}, last=last)
    right = read(whole)
    for cut in range(whole.rindex("\n", 0, -1) + 2, len(whole)):
        first, second = read(whole[:cut])
        assert first == right[0]
        if not rejects([second]):
            assert charged(second)[:-1] == charged(right[1])[:-1], whole[:cut]


@pytest.mark.parametrize("separator", ["", "\n"])
def test_a_cut_row_does_not_swallow_the_next(separator):
    head, first, second = export({"User": "bo"}, {}).splitlines()
    (right,) = read(f"{head}\n{second}\n")
    for cut in range(1, first.rindex("|")):
        readings = read(f"{head}\n{first[:cut]}{separator}{second}\n")
        if separator or cut > 1:  # Otherwise it reads as job 12, with raw id 2.
            assert rejects(readings), first[:cut]
            assert list(map(charged, records(readings))) == [charged(right)] * len(separator)


def test_an_endless_line_is_set_aside_without_being_kept():
    bad, good = read(export({"JobName": "x" * 5_000_000}, {}))
    assert "longer than" in bad.reason
    assert len(bad.content) < 200_000
    assert good.local_id == "2"
