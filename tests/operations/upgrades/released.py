"""What the release of format 1 really wrote. `tools/make_format_1_data.py` tells its story."""

import gzip
import json

from opensearchpy import OpenSearch

from tests.centre import DATA
from tests.times import in_any_zone

FOLDER = DATA / "formats/1"


def released(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


def put_books(home):
    home.mkdir(parents=True)
    (home / "books.sqlite").write_bytes(released("books.sqlite"))
    return home


def put_indices(url, prefix):
    dump = json.loads(released("indices.json").decode().replace("PREFIX", prefix))
    lines = []
    for hit in dump["documents"]:
        target = {"_index": hit["_index"], "_id": hit["_id"], "version": hit["_version"]}
        lines += [{"index": target | {"version_type": "external"}}, hit["_source"]]
    with OpenSearch(url, timeout=120) as client:
        for template in dump["templates"]:
            client.indices.put_index_template(name=template["name"], body=template["index_template"])
        assert not client.bulk(body=lines, refresh=True)["errors"]


def assert_reports_as_released(centre, mode):
    """But for the project `twice`, whose five jobs had been counted twice. Later releases may add keys."""
    for command, rows in json.loads(released(f"{mode}-reports.json")).items():
        before = [row for row in rows if row.get("project") != "twice"]
        after = [row for row in centre.rows(*command.split()) if row.get("project") != "twice"]
        assert [in_any_zone({key: row[key] for key in rows[0]}) for row in after] == [
            *map(in_any_zone, before)
        ], command
    [twice] = centre.rows("usage", "--project", "twice")
    assert (twice["runs"], twice["cpu_seconds"]) == (5, (1 + 2 + 4 + 4 + 8) * 3600)
    centre.run("verify")
