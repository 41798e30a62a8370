"""`dashboards install`, against a stand-in that holds it to Dashboards' documented import request."""

import socket
import ssl
import threading

import flask
import pytest
import trustme
from werkzeug.serving import make_server

from tests.operations.monitoring import panels


class StandIn:
    def __init__(self, tls=None):
        self.objects, self.settings, self.requests = {}, {}, []
        self.answers = []
        """Given first, in turn."""
        self.login = None
        app = flask.Flask(__name__)
        app.before_request(self._admit)
        app.post("/base/api/saved_objects/_import")(self._import)
        app.post("/base/api/opensearch-dashboards/settings")(self._change_settings)
        self.server = make_server("127.0.0.1", 0, app, ssl_context=tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.port}/base"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()

    def _admit(self):
        request = flask.request
        request.get_data()
        self.requests.append(dict(request.headers))
        if self.answers:
            return self.answers.pop(0)
        given = request.authorization
        if self.login and not (given and (given.username, given.password) == self.login):
            return {"message": "Authentication required"}, 401
        return None if "osd-xsrf" in request.headers else ({"message": "no osd-xsrf header"}, 400)

    def _import(self):
        file = flask.request.files["file"]
        assert file.filename.endswith(".ndjson")
        listed = panels.read_objects(file.read().decode())
        objects = {(saved["type"], saved["id"]): saved for saved in listed}
        if len(objects) < len(listed):
            return {"message": "Non-unique import objects detected"}, 400
        if flask.request.args["overwrite"] != "true" and (existing := objects.keys() & self.objects.keys()):
            errors = [{"type": kind, "id": name, "error": {"type": "conflict"}} for kind, name in existing]
            return {"success": False, "successCount": len(objects) - len(existing), "errors": errors}
        self.objects |= objects
        return {"success": True, "successCount": len(objects)}

    def _change_settings(self):
        self.settings |= flask.request.json["changes"]
        return {"settings": {}}


@pytest.fixture
def dashboards():
    with StandIn() as server:
        yield server


def test_it_sends_the_committed_objects_once_dashboards_has_started(embedded, dashboards):
    dashboards.answers = [("OpenSearch Dashboards server is not ready yet", 503)] * 2
    assert "503" in embedded.run("dashboards", "install", dashboards.url, status=1).stderr
    said = embedded.run("dashboards", "install", f"{dashboards.url}/app/home#/", "--wait", 60).stdout
    assert dashboards.objects == panels.committed()
    assert f"{dashboards.url}/app/dashboards#/view/gridtally-dashboard-usage" in said
    assert dashboards.settings == {}

    embedded.run("dashboards", "install", f" {dashboards.url}/", "--prefix", "test", "--utc")
    assert len(dashboards.objects) == 2 * len(panels.committed())
    assert dashboards.settings == {"dateFormat:tz": "UTC"}


def test_a_dashboard_that_was_edited_is_replaced_only_on_request(embedded, dashboards):
    embedded.run("dashboards", "install", dashboards.url)
    edited = next(iter(dashboards.objects))
    dashboards.objects[edited] = "edited"

    assert "--replace" in embedded.run("dashboards", "install", dashboards.url).stdout
    assert dashboards.objects[edited] == "edited"
    embedded.run("dashboards", "install", dashboards.url, "--replace")
    assert dashboards.objects == panels.committed()


def test_a_password_comes_from_a_file_and_goes_over_tls(embedded, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    trust = ["--ca-file", embedded.write(authority.cert_pem.bytes())]
    good = ["--credentials", embedded.write("\ufeffadmin:s\xe9cret:€\r\n"), "--tenant", "global"]
    with StandIn(context) as server:
        server.login = ("admin", "s\xe9cret:€")

        def fault(*options):
            return embedded.run("dashboards", "install", server.url, *options, status=1).stderr

        assert "--ca-file" in fault(*good)
        for content in ("hunter2", "user: admin\npassword: x", "a:b".encode("utf-16"), b"admin:s\xe9cret"):
            assert "USER:PASSWORD, in UTF-8" in fault(*trust, "--credentials", embedded.write(content))
        assert "No such file" in fault(*trust, "--credentials", tmp_path / "none")
        assert not server.requests
        refused = fault(*trust, "--credentials", embedded.write("admin:hunter2"))
        assert "401: Authentication required; check --credentials" in refused
        assert "hunter2" not in refused
        embedded.run("dashboards", "install", server.url, *trust, *good)
        assert server.requests[-1]["Securitytenant"] == "global"


LOST = {"type": "missing_references", "references": [{"type": "index-pattern", "id": "gone"}]}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (
            {
                "success": False,
                "successCount": 3,
                "errors": [{"type": "visualization", "id": "v", "error": LOST}],
            },
            "objects\nvisualization v: missing references, references [{'id': 'gone'",
        ),
        ({"success": True, "successCount": 0}, "imported 0 of"),
        ("<html>Please sign in</html>", "did not answer as Dashboards does"),
        (({"message": "belongs to a more recent version"}, 422), "422: belongs to a more recent version"),
        (("", 302, {"Location": "/base/login"}), "302; is this the address of Dashboards"),
        (({"error": "no handler found for uri"}, 400), "400; is this the address of Dashboards"),
    ],
)
def test_whatever_is_not_a_whole_import_is_reported(embedded, dashboards, answer, message):
    dashboards.answers = [answer]
    result = embedded.run("dashboards", "install", dashboards.url, "--utc", "--wait", 60, status=1)
    assert message in result.stderr
    assert (result.stdout, len(dashboards.requests)) == ("", 1)


def test_bad_addresses(embedded, dashboards, monkeypatch):
    def fault(*arguments, status=1):
        return embedded.run("dashboards", "install", *arguments, status=status).stderr

    assert "is not a URL" in fault(dashboards.url.removeprefix("http://"), status=2)
    assert "is not a URL" in fault("http://127.0.0.1:port", status=2)
    with_password = fault(dashboards.url.replace("//", "//admin:hunter2@"), status=2)
    assert "--credentials" in with_password
    assert "hunter2" not in with_password
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Connection refused" in fault(f"http://127.0.0.1:{deaf.getsockname()[1]}")

    monkeypatch.setattr("gridtally.operations.monitoring.dashboards.remote.is_loopback", lambda _: False)
    login = ["--credentials", embedded.write("admin:hunter2")]
    assert "clear text" in fault(dashboards.url, *login)
    assert not dashboards.requests
    embedded.run("dashboards", "install", dashboards.url, *login, "--allow-cleartext")
