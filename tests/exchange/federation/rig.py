"""Several centres that know each other, each behind a real gRPC server."""

import socket
from contextlib import ExitStack

import yaml

from gridtally.app.startup import load_settings
from tests.centre import Centre, site

AT = ("--at", "2026-06-01")
LINES = "site,cluster,project,user,category,partition,kind,owner,day"


class Grid:
    def __init__(self, folder):
        self.folder = folder
        self.ending = ExitStack()
        self._sections = {}

    def centre(self, name, *jobs, **keys):
        """An embedded installation with one site of that name."""
        centre = self.bare(name)
        centre.apply(site(site=name) | keys)
        if jobs:
            centre.load(*jobs)
        return centre

    def bare(self, name):
        centre = Centre(self.folder / name)
        self.ending.callback(centre.close)
        centre.serve()
        return centre

    def link(self, asker, name, source, *, sees=(), **keys):
        """`source` gives `asker` a token, which `asker` lists as the peer `name`."""
        rights = [word for project in sees for word in ("--project", project)] or ["--all-projects"]
        token = source.run("token", "create", "--role", "peer", "--name", asker.folder.name, *rights).stdout
        self.peer(asker, name, address=source.serve(), token_file=str(asker.write(token)), **keys)

    def peer(self, asker, name, **keys):
        peers = self._sections.get(asker, {}).get("peers", {})
        self.configure(asker, peers=peers | {name: peers.get(name, {}) | keys})

    def configure(self, centre, **keys):
        # A generous deadline, as the machine may be busy.
        self._sections[centre] = self._sections.get(centre, {"deadline_seconds": 120}) | keys
        path = centre.home / "settings.yaml"
        others = centre.settings.model_dump(mode="json", exclude_defaults=True)
        path.write_text(yaml.safe_dump(others | {"federation": self._sections[centre]}, sort_keys=False))
        # As a restart would, without changing the port that others know.
        object.__setattr__(centre.service, "settings", load_settings(path))

    def dead_address(self, *, hanging=False):
        """One that refuses connections, or takes them and never speaks."""
        held = self.ending.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        if hanging:
            held.listen(64)
        return f"127.0.0.1:{held.getsockname()[1]}"

    def stop(self, centre):
        """Its port stays taken, so that nothing else answers there."""
        port = int(centre.server.address.rpartition(":")[2])
        centre.server.stop(0)
        held = self.ending.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", port))


def by_site(row, figure="used_hours"):
    return {each["site"]: each[figure] for each in row["sites"]}


def cpu_hours(centre, *options, **how):
    [row] = centre.rows("usage", *options, **how)
    assert row["cpu_seconds"] == sum(by_site(row, "cpu_seconds").values())
    return {site: seconds / 3600 for site, seconds in by_site(row, "cpu_seconds").items()}


def lines(centre, *options):
    """Every daily total, without the keys that only a federated answer has."""
    return [
        {key: value for key, value in row.items() if key not in ("sites", "partial", "missing")}
        for row in centre.rows("usage", "--by", LINES, *options)
    ]


def as_user(centre, login):
    token = centre.run("token", "create", "--role", "user", "--login", login).stdout.strip()
    return {"GRIDTALLY_TOKEN": token}
