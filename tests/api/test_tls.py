"""TLS for gRPC, the rule on binds, and how commands find their server."""

import re
import subprocess
import sys

import pytest
import yaml

from gridtally.api.addresses import check_bind
from gridtally.api.http import HttpServer, Listener
from gridtally.api.server import Server
from gridtally.settings.servers import ServerSettings
from gridtally.values.models import parse_yaml
from gridtally_probe.errors import InputError
from tests.api.rig import served, token
from tests.settings import Settings

NO_SERVER = {"GRIDTALLY_HOME": None, "GRIDTALLY_SERVER": None, "GRIDTALLY_TOKEN": None}


def variables(**keys):
    return {f"GRIDTALLY_{key.upper()}": value for key, value in keys.items()}


def test_tls_checks_the_servers_authority_and_name(tmp_path, authority, stranger):
    with served(tmp_path, tls=authority.issue("named", "books.example.org")) as centre:
        centre.run("usage", env=variables(ca_file=authority.ca_file, server_name="books.example.org"))
        for wrong in (
            {},
            variables(tls="true"),
            variables(ca_file=authority.ca_file),
            variables(ca_file=stranger.ca_file, server_name="books.example.org"),
        ):
            assert "is unavailable" in centre.run("usage", env=wrong, status=1).stderr


def test_mutual_tls_needs_a_certificate_and_still_a_token(tmp_path, authority, stranger):
    with served(tmp_path, tls=authority.issue("server") | {"client_ca_file": authority.ca_file}) as centre:
        trust = variables(ca_file=authority.ca_file)
        known = trust | variables(**authority.issue("login1"))
        centre.run("usage", env=known)
        assert "needs a token" in centre.run("usage", env=known | {"GRIDTALLY_TOKEN": None}, status=1).stderr
        junk = known | variables(ca_file=str(centre.write("junk")))
        assert "is not PEM" in centre.run("usage", env=junk, status=1).stderr
        for wrong in (trust, trust | variables(**stranger.issue("login1"))):
            assert "is unavailable" in centre.run("usage", env=wrong, status=1).stderr


@pytest.mark.parametrize("address", ["0.0.0.0:7443", "[::]:7443", "192.0.2.1:7443", "books.invalid:7443"])
def test_a_bind_beyond_loopback_needs_tls_or_the_wish_for_clear_text(address):
    """Only the rule is called: nothing binds."""
    with pytest.raises(InputError, match="--allow-cleartext"):
        check_bind(address, ServerSettings())
    for settings in ({"allow_cleartext": True}, {"tls": {"cert_file": "a", "key_file": "b"}}):
        assert check_bind(address, ServerSettings(**settings))[1] == 7443


def test_both_kinds_of_server_apply_that_rule(embedded, monkeypatch):
    monkeypatch.setattr("gridtally.api.addresses.is_loopback", lambda address: False)
    with pytest.raises(InputError, match="clear text"):
        Server(embedded.service, "127.0.0.1:0", "secret")
    with pytest.raises(InputError, match="clear text"):
        HttpServer(Listener("portal", "127.0.0.1:0", print), ServerSettings())


def test_a_bad_certificate_is_named(tmp_path, authority):
    good, junk = authority.issue("server"), tmp_path / "junk.pem"
    junk.write_text("not PEM")
    for change, cause in [
        ({"key_file": authority.issue("other")["key_file"]}, "other.key: not a PEM certificate and its key"),
        ({"cert_file": str(tmp_path / "absent")}, "absent: cannot read the TLS certificate"),
        ({"client_ca_file": str(junk)}, "junk.pem: not a PEM certificate"),
    ]:
        with pytest.raises(InputError, match=cause), served(tmp_path, tls=good | change):
            pass


def test_serve_answers_with_tls_and_beside_it_on_loopback(embedded, authority):
    server = {"listen": "127.0.0.1:0", "tls": authority.issue("server")}
    (embedded.home / "settings.yaml").write_text(yaml.safe_dump({"server": server}))
    command = [sys.executable, "-m", "gridtally", "--home", embedded.home, "serve", "--local", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            line = next(line for line in process.stdout if "listening on" in line)
            secure, local = re.findall(r"127\.0\.0\.1:\d+", line)
            admin = embedded.home / "admin.token"
            assert admin.stat().st_mode & 0o777 == 0o600
            embedded.run(
                "usage", env=variables(server=secure, ca_file=authority.ca_file, token_file=str(admin))
            )
            embedded.run("usage", env=variables(server=local, token_file=str(admin)))
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0


def test_the_client_file_names_the_server_unless_a_home_is_named(tmp_path, busy, embedded):
    secret = embedded.write(token(busy, "user", "--login", "ann") + "\r\n")
    text = f"\ufeff# Login nodes\r\nserver: {busy.serve()}\r\ntoken_file: '{secret}'\r\ntls: No\r\n"
    (tmp_path / "client.yaml").write_text(text)
    assert busy.rows("token", "whoami", env=NO_SERVER)[0]["name"] == "ann"
    assert embedded.rows("token", "whoami")[0]["role"] == "operator"
    elsewhere = embedded.run("usage", "--server", embedded.serve(), env=NO_SERVER, status=1)
    assert "needs a token" in elsewhere.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("server: a:1\nsever: b:1", "client.yaml:2: unknown key"),
        ("server: a:1\nserver: b:1", "client.yaml:2: server: this key appears twice"),
        ("tls: no\nserver: [a, b]", "client.yaml:2: server: takes one value"),
        ("server: [", "not valid YAML"),
        ("books:7443", "should hold keys and values"),
        ("format_version: 2", "format_version 1"),
        ("server: books.invalid:1\ntoken_file: {file}", "clear text"),
    ],
)
def test_a_faulty_client_file_is_named(tmp_path, busy, text, cause):
    (tmp_path / "client.yaml").write_text(text.format(file=busy.write("secret")))
    assert cause in busy.run("usage", env=NO_SERVER, status=1).stderr


@pytest.mark.parametrize(
    ("kafka", "opensearch", "cause"),
    [
        ({"sasl_user": "u"}, {}, "sasl_mechanism is missing"),
        ({"sasl_mechanism": "plain", "sasl_user": "u", "sasl_password_file": "f"}, {}, "clear text"),
        ({"sasl_password": "hunter2"}, {}, "sasl_password: unknown key"),
        ({}, {"url": "https://u:hunter2@search.invalid"}, "takes no password"),
        ({}, {"user": "u", "password_file": "f"}, "clear text"),
        ({}, {"ca_file": "f"}, "should start with https://"),
    ],
)
def test_settings_hold_no_password_and_send_none_in_clear(kafka, opensearch, cause):
    given = {
        "kafka": {"bootstrap": "k.invalid:1"} | kafka,
        "opensearch": {"url": "http://s.invalid"} | opensearch,
    }
    with pytest.raises(InputError, match=cause) as caught:
        parse_yaml(Settings, yaml.safe_dump(given).encode(), "settings.yaml")
    assert "hunter2" not in str(caught.value)
