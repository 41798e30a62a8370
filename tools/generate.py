"""Regenerate the wire code, schemas, dashboards and reference pages. With --check, fail if any is stale."""

import json
import re
import sys
import tempfile
import tomllib
from pathlib import Path
from pkgutil import resolve_name

from grpc_tools import protoc
from reference_pages import commands_page, keys_page, rpcs_page

ROOT = Path(__file__).resolve().parent.parent
WIRE = ROOT / "probes/gridtally_probe/wire"
PROTOS = sorted((ROOT / "proto/gridtally/v1").glob("*.proto"))


def wire_code() -> dict[Path, str]:
    protos = [str(path) for path in PROTOS]
    with tempfile.TemporaryDirectory() as out:
        if protoc.main(["protoc", f"-I{ROOT / 'proto'}", f"--python_out={out}", f"--pyi_out={out}", *protos]):
            sys.exit(1)
        # The probe ships without the `gridtally` package, so the modules must not refer to it.
        module = re.compile(r"(?<=from )gridtally\.v1(?= import)|(?<=')gridtally\.v1(?=\.\w+_pb2')")
        return {
            WIRE / path.name: module.sub("gridtally_probe.wire", path.read_text())
            for path in Path(out, "gridtally/v1").iterdir()
        }


def files_from_the_product() -> dict[Path, str]:
    # The product is imported only here, once its wire code is up to date.
    from gridtally.values.models import StrictModel

    # Only the reference needs the keys' docstrings, which pydantic finds by parsing each model's source.
    StrictModel.model_config["use_attribute_docstrings"] = True
    from openapi import openapi_document

    from gridtally.app.startup import settings_model
    from gridtally.ledger.site.site_file import Site
    from gridtally.operations.monitoring.dashboards.boards import BOARDS
    from gridtally.operations.monitoring.dashboards.objects import ndjson, saved_objects
    from gridtally.stores.opensearch.templates import PROPERTIES, VIEWS, template
    from gridtally_probe.settings import Settings as ProbeSettings

    schemas = {f"opensearch/{name}.json": template(name) for name in PROPERTIES | VIEWS}
    schemas["site.schema.json"] = Site.model_json_schema()
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    pages = {
        "commands.md": commands_page({name: resolve_name(place) for name, place in scripts.items()}),
        "site-file.md": keys_page(
            "Site file", "[Set charging rules](../how-to/rules.md) has an example.", Site
        ),
        "settings.md": keys_page(
            "Settings", "They are read from `settings.yaml` in the home.", settings_model()
        ),
        "probe-settings.md": keys_page(
            "Probe settings", "[Run a probe](../how-to/probes.md) has an example.", ProbeSettings
        ),
        "rpcs.md": rpcs_page(PROTOS),
    }
    return (
        {ROOT / "schemas" / name: json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}
        | {
            ROOT / f"deploy/dashboards/{board.name}.ndjson": ndjson(saved_objects([board]))
            for board in BOARDS
        }
        | {ROOT / "services/gridtally/api/json_api/openapi.json": openapi_document(PROTOS)}
        | {ROOT / "docs/reference" / name: text for name, text in pages.items()}
    )


def main() -> None:
    refresh(wire_code())
    refresh(files_from_the_product())


def refresh(files: dict[Path, str]) -> None:
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    if stale and "--check" in sys.argv:
        sys.exit("Out of date; run `make generate`: " + ", ".join(str(p.relative_to(ROOT)) for p in stale))
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(files[path])


if __name__ == "__main__":
    main()
