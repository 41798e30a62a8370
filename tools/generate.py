"""Regenerate the wire code, `schemas/` and `deploy/dashboards/`. With --check, fail if any is out of date."""

import json
import re
import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
WIRE = ROOT / "probes/gridtally_probe/wire"


def wire_code() -> dict[Path, str]:
    protos = sorted(str(path) for path in (ROOT / "proto/gridtally/v1").glob("*.proto"))
    with tempfile.TemporaryDirectory() as out:
        if protoc.main(["protoc", f"-I{ROOT / 'proto'}", f"--python_out={out}", f"--pyi_out={out}", *protos]):
            sys.exit(1)
        # The probe ships without the `gridtally` package, so the modules must not refer to it.
        module = re.compile(r"(?<=from )gridtally\.v1(?= import)|(?<=')gridtally\.v1(?=\.\w+_pb2')")
        return {
            WIRE / path.name: module.sub("gridtally_probe.wire", path.read_text())
            for path in Path(out, "gridtally/v1").iterdir()
        }


def schemas() -> dict[Path, str]:
    from gridtally.core.site import Site
    from gridtally.stores.opensearch.templates import PROPERTIES, VIEWS, template

    documents = {f"opensearch/{name}.json": template(name) for name in PROPERTIES | VIEWS}
    documents["site.schema.json"] = Site.model_json_schema()
    return {ROOT / "schemas" / name: json.dumps(each, indent=2) + "\n" for name, each in documents.items()}


def dashboards() -> dict[Path, str]:
    from gridtally.dashboards.boards import BOARDS
    from gridtally.dashboards.objects import ndjson, saved_objects

    return {ROOT / f"deploy/dashboards/{each.name}.ndjson": ndjson(saved_objects([each])) for each in BOARDS}


def main() -> None:
    refresh(wire_code())
    refresh(schemas())  # Second, as it imports the wire code.
    refresh(dashboards())


def refresh(files: dict[Path, str]) -> None:
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    if stale and "--check" in sys.argv:
        sys.exit("Out of date; run `make generate`: " + ", ".join(str(p.relative_to(ROOT)) for p in stale))
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(files[path])


if __name__ == "__main__":
    main()
