"""A served centre with three projects, and certificates."""

import dataclasses
from contextlib import contextmanager

import trustme
from cryptography.hazmat.primitives import serialization

from gridtally_probe.rpc import Connection
from tests.centre import Centre, grant, job, site
from tests.settings import Settings

ADMIN = "admin-secret"
PROJECTS = {
    "astro": {"number": "101", "members": ["ann", "bob"], "leaders": ["lea"]},
    "bio": {"number": "102", "members": ["bob", "lea"]},
    "skunkworks": {"number": "103", "members": ["zachary"]},
}
# Job, login, project. The registry does not know gus, who ran a job on a project that is not his.
JOBS = [
    *((1, "ann", "astro"), (2, "bob", "astro"), (3, "lea", "astro"), (4, "bob", "bio"), (5, "lea", "bio")),
    *((6, "zachary", "skunkworks"), (7, "gus", "skunkworks"), (8, "gus", "open"), (9, "una", "open")),
    *((10, "gus", ""), (11, "una", "")),
]


def populate(centre, projects=PROJECTS):
    grants = [grant(f"{name}-2026", 1, project=name) for name in projects]
    centre.apply(site(projects=projects, grants=grants))
    centre.load(*(job(n, f"2026-03-{n:02}T00:00", 1, user=login, account=name) for n, login, name in JOBS))
    return centre


@contextmanager
def served(folder, **server):
    centre = Centre(folder, Settings(server=server))
    try:
        centre.serve()
        yield centre
    finally:
        centre.close()


def token(centre, role, *options):
    return centre.run("token", "create", "--role", role, *options).stdout.strip()


def as_person(centre, login, role="user"):
    """Keywords for `Centre.run`."""
    return {"env": {"GRIDTALLY_TOKEN": token(centre, role, "--login", login)}}


def call(centre, secret, request, response_type, timeout=60):
    with Connection(centre.serve(), secret) as connection:
        return connection.call(request, response_type, timeout)


@dataclasses.dataclass
class Authority:
    folder: object

    def __post_init__(self):
        self.folder.mkdir(exist_ok=True)
        self._ca = trustme.CA()
        self.ca_file = str(self.folder / "ca.crt")
        self._ca.cert_pem.write_to_path(self.ca_file)

    def issue(self, name, host="127.0.0.1"):
        issued = self._ca.issue_cert(host, common_name=name)
        cert, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        cert.write_bytes(issued.cert_chain_pems[0].bytes())
        key.write_bytes(  # Kafka reads only PKCS #8.
            serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        return {"cert_file": str(cert), "key_file": str(key)}
