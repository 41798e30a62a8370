"""Downloads as a spreadsheet program reads them, whichever sign it splits at."""

import csv
import io
import shutil
import subprocess

import pytest
from openpyxl import load_workbook

from gridtally.web import downloads
from tests.centre import HEADER, job
from tests.web.portal import Portal

NAMES = ["Zoë 測試", "a;=1+1", "a;=1+1;b", "a,=1+1,b", "=1+1", '";=1+1;"', "x; @SUM(1)"]
ENGLISH, GERMAN = 1033, 1031


@pytest.fixture
def files(embedded):
    """Each job costs a quarter of an hour more than the one before."""
    rows = [f"{job(number, '2026-03-01', number / 4)}|{name}" for number, name in enumerate(NAMES, 1)]
    embedded.run("import", embedded.write("\n".join([f"{HEADER}|JobName", *rows, ""]), ".sacct"))
    operator = Portal(embedded).visitor()
    page = operator.open("/jobs?sort=charge")
    return {form: operator.client.get(page.link(label)).data for form, label in downloads.FORMATS.items()}


def columns_of(workbook):
    sheet = load_workbook(workbook).worksheets[0]
    assert not [cell.value for row in sheet.rows for cell in row if cell.data_type == "f"]
    return {column[0]: column[1:] for column in zip(*sheet.values, strict=True)}


def test_no_cell_is_a_formula_at_either_separator(files):
    assert list(columns_of(io.BytesIO(files["xlsx"]))["name"]) == NAMES
    for form in ("csv", "semicolons"):
        for separator in ",;":
            rows = csv.reader(io.StringIO(files[form].decode("utf-8-sig")), delimiter=separator)
            assert not [cell for row in rows for cell in row if cell.strip(' "').startswith(("=", "@"))]


def test_a_workbook_with_too_many_rows_is_refused_and_not_cut(embedded, files, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_WORKBOOK_ROWS", 3)
    assert "or take CSV" in Portal(embedded).visitor().open("/jobs?download=xlsx", status=400).text


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice Calc is not installed")
def test_libreoffice_reads_the_names_as_text_and_the_hours_as_numbers(files, tmp_path):
    def opened(forms, separator, language):
        paths = [tmp_path / (f"{form}.csv" if form != "xlsx" else "book.xlsx") for form in forms]
        for form, path in zip(forms, paths, strict=True):
            path.write_bytes(files[form])
        options = [f"--infilter=CSV:{ord(separator)},34,76,1,,{language}"] if separator else []
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = [
            "soffice",
            profile,
            "--headless",
            *options,
            "--convert-to",
            "xlsx",
            "--outdir",
            tmp_path / "read",
        ]
        subprocess.run([*command, *paths], check=True, capture_output=True, timeout=300)
        return [columns_of(tmp_path / "read" / f"{path.stem}.xlsx") for path in paths]

    # Each CSV file is also opened with the other's separator, which must run no formula either.
    commas, _ = opened(["csv", "semicolons"], ",", ENGLISH)
    semicolons, _ = opened(["semicolons", "csv"], ";", GERMAN)
    [workbook] = opened(["xlsx"], "", ENGLISH)
    for columns in (commas, semicolons, workbook):
        assert [name.replace("'", "") for name in columns["name"]] == NAMES
        assert sum(columns["charged_hours"]) == 7
    assert list(workbook["name"]) == NAMES
