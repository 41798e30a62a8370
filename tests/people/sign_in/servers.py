"""A real OpenID Connect provider, Glewlwyd, and a real nginx, on loopback and with TLS."""

import json
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urljoin

import pytest
import requests
from joserfc.jwk import RSAKey

from tests.servers import wait_for

PASSWORD, CLIENT_SECRET = "correct horse", "the.client~secret"
_SHARED = Path("/usr/share/glewlwyd")
_SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return reserved.getsockname()[1]


def program(name):
    return (
        shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")
    )


@contextmanager
def running(command, port):
    def answers():
        assert process.poll() is None, f"{command[0]} has stopped"
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    process = subprocess.Popen(command)
    try:
        wait_for(answers, what=f"{command[0]} to listen")
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def nginx(folder, certificate, port, locations):
    temporary = (
        f"{name}_temp_path {folder};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(temporary)}
            server {{
                listen 127.0.0.1:{port} ssl;
                ssl_certificate {certificate["cert_file"]}; ssl_certificate_key {certificate["key_file"]};
                {locations}
            }}
        }}""")
    with running([program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port):
        yield


@contextmanager
def glewlwyd(folder, certificate, ca_file, redirect_url, groups_of):
    """Yields the issuer. It insists on PKCE and a nonce, and has a user for each key of `groups_of`."""
    command, port = program("glewlwyd"), free_port()
    url = f"https://127.0.0.1:{port}"
    shutil.copytree(
        _SHARED / "webapp", folder / "webapp", ignore=shutil.ignore_patterns("config.json", "admin.js")
    )
    shutil.copy(_SHARED / "templates/config.json", folder / "webapp")
    with closing(sqlite3.connect(folder / "provider.db")) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA.read_text()}")
        database.execute(
            "UPDATE g_user_module_instance SET gumi_parameters = json_set(gumi_parameters, "
            """'$."data-format".groups', json('{"multiple": true, "read": true, "write": true}'), """
            """'$."pbkdf2-iterations"', 1000)"""
        )
        database.execute("UPDATE g_scope SET gs_password_required = 1")
        database.commit()
    settings = {
        "port": port,
        "bind_address": "127.0.0.1",
        "external_url": url,
        "login_url": "login.html",
        "api_prefix": "api",
        "static_files_path": f"{folder}/webapp/",
        "log_mode": "console",
        "log_level": "ERROR",
        "cookie_secure": 1,
        "admin_scope": "g_admin",
        "profile_scope": "g_profile",
        "user_module_path": "/usr/lib/glewlwyd/user",
        "client_module_path": "/usr/lib/glewlwyd/client",
        "user_auth_scheme_module_path": "/usr/lib/glewlwyd/scheme",
        "plugin_module_path": "/usr/lib/glewlwyd/plugin",
        "use_secure_connection": True,
        "secure_connection_key_file": certificate["key_file"],
        "secure_connection_pem_file": certificate["cert_file"],
    }
    types = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".json": "application/json"}
    listed = ", ".join(f'{{extension = "{end}"; mime_type = "{kind}"}}' for end, kind in types.items())
    (folder / "provider.conf").write_text(
        "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        + f'database = {{type = "sqlite3"; path = "{folder}/provider.db"}}\n'
        + f"static_files_mime_types = ({listed})\n"
    )
    with (
        running([command, "-c", folder / "provider.conf"], port),
        signed_in(url, ca_file, "admin", "password") as admin,
    ):

        def post(path, **content):
            response = admin.post(f"{url}/api/{path}/", json=content, timeout=120)
            assert response.ok, f"{path}: {response.status_code} {response.text}"

        post(
            "mod/plugin",
            module="oidc",
            name="oidc",
            display_name="OIDC",
            parameters=_plugin(f"{url}/api/oidc"),
        )
        post(
            "client",
            client_id="gridtally",
            name="Gridtally",
            confidential=True,
            client_secret=CLIENT_SECRET,
            redirect_uri=[redirect_url],
            authorization_type=["code"],
            token_endpoint_auth_method=["client_secret_basic"],
            scope=[],
        )
        for login, groups in groups_of.items():
            post("user", username=login, password=PASSWORD, scope=["openid"], groups=groups, enabled=True)
            with signed_in(url, ca_file, login) as user:
                user.put(f"{url}/api/auth/grant/gridtally", json={"scope": "openid"}).raise_for_status()
        yield f"{url}/api/oidc"


def signed_in(url, ca_file, login, password=PASSWORD):
    """Returns a session at the provider of this URL, as a browser has after the provider's form."""
    session = requests.Session()
    session.trust_env, session.verify = False, ca_file
    session.post(
        urljoin(url, "/api/auth/"), json={"username": login, "password": password}
    ).raise_for_status()
    return session


def _plugin(issuer):
    key = RSAKey.generate_key(2048)
    claims = {"preferred_username": "username", "groups": "groups"}
    return {
        "iss": issuer,
        "jwt-type": "rsa",
        "jwt-key-size": "256",
        "key": key.as_pem(private=True).decode(),
        "cert": key.as_pem(private=False).decode(),
        "jwks-show": True,
        "access-token-duration": 3600,
        "refresh-token-duration": 3600,
        "code-duration": 600,
        "auth-type-code-enabled": True,
        "auth-type-token-enabled": False,
        "auth-type-id-token-enabled": True,
        "auth-type-none-enabled": False,
        "auth-type-password-enabled": False,
        "auth-type-client-enabled": False,
        "auth-type-refresh-enabled": False,
        "pkce-allowed": True,
        "pkce-required": True,
        "subject-type": "public",
        "allowed-scope": ["openid"],
        "claims": [
            {"name": name, "user-property": own, "type": "string", "mandatory": True}
            for name, own in claims.items()
        ],
    }
