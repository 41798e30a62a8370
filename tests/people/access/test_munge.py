"""A login node: commands identify their caller through a real munged, with its own key and socket."""

import contextlib
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gridtally.api import munge
from gridtally.api.local import LocalClient
from gridtally.people.access.service import identify_caller
from gridtally_probe.errors import UnavailableError, UnknownCallerError
from gridtally_probe.wire.access_pb2 import GetCallerRequest, GetCallerResponse
from tests.api.rig import PROJECTS, populate, served
from tests.centre import site
from tests.servers import wait_for

MUNGED = shutil.which("munged", path=f"{os.environ['PATH']}:/usr/sbin")
ME = pwd.getpwuid(os.geteuid()).pw_name
NO_TOKEN = {"GRIDTALLY_HOME": None, "GRIDTALLY_SERVER": None, "GRIDTALLY_TOKEN": None}

pytestmark = pytest.mark.skipif(not MUNGED, reason="needs munged (Debian: munge)")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")


@contextlib.contextmanager
def munged():
    # Not under pytest's folder, which other accounts cannot enter.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "key-file").touch(0o600)
        (folder / "key-file").write_bytes(os.urandom(128))
        files = [f"--{each}={folder / each}" for each in ("key-file", "socket", "pid-file", "seed-file")]
        with subprocess.Popen([MUNGED, "--foreground", *files], stderr=subprocess.DEVNULL) as daemon:
            try:
                wait_for(lambda: daemon.poll() is not None or munge.encode(0, "ready", f"{folder}/socket"))
                assert daemon.poll() is None
                yield f"{folder}/socket"
            finally:
                daemon.kill()


@pytest.fixture(scope="module")
def socket():
    with munged() as path:
        yield path


@pytest.fixture(scope="module")
def login_node(socket, tmp_path_factory):
    with served(tmp_path_factory.mktemp("munge"), munge={"socket": socket, "auditors": ["daemon"]}) as centre:
        yield populate(centre, PROJECTS | {"bio": {"members": [ME, "bob"], "leaders": ["nobody"]}})


def made_by(account, socket, *options):
    """By the real `munge` command."""
    command = ["munge", f"--socket={socket}", *options]
    return subprocess.check_output(command, user=account, text=True, stdin=subprocess.DEVNULL).strip()


def admit(centre, credential):
    return identify_caller(centre.service, "admin-secret", f"Munge {credential}")


def test_idracct_needs_no_token_and_believes_no_variable(login_node, socket, tmp_path):
    file = tmp_path / "client.yaml"
    file.write_text(f"server: {login_node.serve()}\nmunge_user: {ME}\nmunge_socket: {socket}\n")
    env = NO_TOKEN | {"USER": "zachary", "LOGNAME": "zachary"}
    rows = login_node.rows("--at", "2026-06-01", program="idracct", env=env)
    assert [row["project"] for row in rows] == ["bio"]
    assert "bio" in login_node.run("--user", ME, program="idrproj", env=env).stdout
    [me] = login_node.rows("token", "whoami", env=env)
    assert (me["login"], me["role"]) == (ME, "user")  # Even as root.
    assert (
        "you have the role user, but"
        in login_node.run("token", "create", "--role", "operator", env=env, status=1).stderr
    )

    clean = {key: value for key, value in os.environ.items() if key not in NO_TOKEN}
    program = "from gridtally.app.idracct import idracct; idracct(['-s', '--at', '2026-06-01'])"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program],
        env=clean | {"GRIDTALLY_CLIENT_FILE": str(file)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "bio" in done.stdout
    assert "gridtally.api.munge" in done.stderr
    assert "pydantic" not in done.stderr


def test_only_a_fresh_credential_made_for_this_service_counts(login_node, socket):
    uid = os.geteuid()
    good = munge.encode(uid, "gridtally", socket)
    assert admit(login_node, good).login == ME
    with munged() as other_realm:
        foreign = munge.encode(uid, "gridtally", other_realm)
    for credential, cause in [
        (good, "Replayed"),
        (made_by(None, socket, "--no-input"), "another service"),
        (made_by(None, socket, f"--restrict-uid={uid}", "--string=a digest of an RPC"), "another service"),
        (made_by(None, socket, "--string=gridtally/1 gridtally"), "another service"),
        (munge.encode(uid, "staging", socket), "another service"),
        (munge.encode(uid + 1, "gridtally", socket), "munge_user is the server"),
        (foreign, "Invalid credential"),
        ("MUNGE:junk:", "refused"),
        ("", "refused"),
    ]:
        with pytest.raises(UnknownCallerError, match=cause):
            admit(login_node, credential)


@needs_root
def test_another_services_account_cannot_decode_ours(socket):
    def unmunge(account):
        credential = munge.encode(pwd.getpwnam("daemon").pw_uid, "gridtally", socket)
        command = ["unmunge", f"--socket={socket}"]
        return subprocess.run(command, input=credential, user=account, capture_output=True, text=True)

    assert unmunge("daemon").returncode == 0
    for account in ("nobody", "root"):
        assert "Unauthorized credential" in unmunge(account).stderr


@needs_root
def test_the_uid_gives_the_login_and_the_login_the_role(login_node, socket):
    def caller(account):
        return admit(
            login_node, made_by(account, socket, "--restrict-uid=0", "--string=gridtally/1 gridtally")
        )

    assert [caller(account).role for account in ("nobody", "daemon", "root")] == ["leader", "auditor", "user"]
    with pytest.raises(UnknownCallerError, match="no login with the uid 54321"):
        caller(54321)


def test_operators_are_named_and_munge_is_off_unless_asked_for(socket, tmp_path, embedded):
    def credential():
        return munge.encode(os.geteuid(), "gridtally", socket)

    with served(tmp_path / "named", munge={"socket": socket, "operators": ME}) as centre:
        assert admit(centre, credential()).role == "operator"
    with pytest.raises(UnknownCallerError, match="tokens only"):
        admit(embedded, credential())
    deaf = served(tmp_path / "deaf", munge={"socket": str(tmp_path / "absent")})
    with deaf as centre, pytest.raises(UnavailableError, match="cannot ask its munged"):
        admit(centre, credential())


def test_a_groups_administrator_needs_no_token(socket, tmp_path):
    with served(tmp_path, munge={"socket": socket}) as centre:
        projects = {"astro": {"group": "stars"}, "bio": {}}
        centre.apply(site(groups={"stars": {"administrators": [ME]}}, projects=projects))
        caller = admit(centre, munge.encode(os.geteuid(), "gridtally", socket))
        answer = LocalClient(centre.service, caller).call(GetCallerRequest(), GetCallerResponse)
    assert (answer.role, answer.groups, answer.projects) == ("user", ["stars"], ["astro"])
