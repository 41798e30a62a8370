"""Walks every RPC that the server offers, whoever added it."""

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from gridtally.api import routing
from gridtally.app.features import FEATURES
from gridtally.features import load_all
from gridtally.ledger.visibility import ROLES
from gridtally_probe.rpc import method_for
from tests.api.rig import token
from tests.centre import set_clock

METHODS = [method for service in routing.services() for method in service.methods]
OPTIONS = {
    "user": ["--login", "ann"],
    "leader": ["--login", "lea"],
    "probe": ["--site", "north"],
    "peer": ["--project", "astro"],
}


@pytest.fixture(scope="module")
def channel(busy):
    with grpc.insecure_channel(busy.serve(), [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


@pytest.fixture(scope="module")
def secrets(busy):
    return {role: token(busy, role, *OPTIONS.get(role, ())) for role in ROLES}


def bearer(secret):
    return [("authorization", f"Bearer {secret}")] if secret else []


def ask(channel, method, secret):
    """With an empty request. Gives the status, and the first answer or the fault's text."""
    path = f"/{method.containing_service.full_name}/{method.name}"
    answers = channel.unary_stream(path)(b"", metadata=bearer(secret), timeout=60)
    try:
        return "OK", next(answers, b"")
    except grpc.RpcError as error:
        return error.code().name, error.details().encode()
    finally:
        answers.cancel()


def reflect(channel, secret):
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    stub = reflection_pb2_grpc.ServerReflectionStub(channel)
    [answer] = stub.ServerReflectionInfo(iter([request]), metadata=bearer(secret), timeout=60)
    return {each.name for each in answer.list_services_response.service}


def open_to(role):
    return {method.name for method in METHODS if role in routing.route_of(FEATURES, method).roles}


def test_every_rpc_of_every_proto_file_has_one_access_rule():
    routed = [name for module in load_all(FEATURES, "rpc") for name in module.ROUTES]
    assert sorted(routed) == sorted(method.name for method in METHODS)
    for method in METHODS:
        assert {"operator"} <= routing.route_of(FEATURES, method).roles <= set(ROLES), method.name
        assert method_for(method.input_type) is method
        assert not method.client_streaming, "the server reads one request"


def test_an_auditor_verifies_and_cannot_repair(busy, secrets):
    auditor = {"GRIDTALLY_TOKEN": secrets["auditor"]}
    busy.run("verify", env=auditor)
    assert "only an operator" in busy.run("verify", "--repair", env=auditor, status=1).stderr


def test_each_role_reaches_the_use_cases_of_its_rules_and_no_other(channel, secrets, monkeypatch):
    rule_of, reached = routing.route_of, []

    def recording(features, method):
        def answer(call, request):
            reached.append((method.name, call.caller.role))
            response = GetMessageClass(method.output_type)()
            return iter([response]) if method.server_streaming else response

        return rule_of(features, method)._replace(answer=answer)

    monkeypatch.setattr(routing, "route_of", recording)
    for method in METHODS:
        for role, secret in secrets.items():
            reached.clear()
            status, _ = ask(channel, method, secret)
            allowed = role in rule_of(FEATURES, method).roles
            expected = ("OK", [(method.name, role)]) if allowed else ("PERMISSION_DENIED", [])
            assert (status, reached) == expected, (method.name, role)


@pytest.mark.parametrize("kind", ["needs a token", "expired", "revoked"])
def test_no_rpc_answers_without_a_living_token(busy, channel, kind):
    secret = "" if kind == "needs a token" else token(busy, "operator", "--days", 1, "--name", kind)
    assert not secret or reflect(channel, secret)
    if kind == "expired":
        tomorrow = busy.books.now() + 86_400
        set_clock(tomorrow, busy.books)
    if kind == "revoked":
        busy.run(
            "token", "revoke", next(row["id"] for row in busy.rows("token", "list") if row["name"] == kind)
        )
    for method in METHODS:
        status, text = ask(channel, method, secret)
        assert (status, kind in text.decode()) == ("UNAUTHENTICATED", True), method.name
    with pytest.raises(grpc.RpcError) as caught:
        reflect(channel, secret)
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_reflection_lists_what_was_walked_and_health_needs_no_token(channel, secrets):
    walked = {service.full_name for service in routing.services()}
    for secret in secrets.values():
        assert reflect(channel, secret) - walked == {
            "grpc.health.v1.Health",
            "grpc.reflection.v1alpha.ServerReflection",
        }
    for name in ("", *walked):
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
        assert answer.status == answer.SERVING


def test_a_request_without_filters_shows_nothing_of_another_project(busy, channel, secrets):
    def telling(secret, role):
        answers = {each.name: ask(channel, each, secret) for each in METHODS if each.name in open_to(role)}
        assert "INTERNAL" not in {status for status, _ in answers.values()}
        return {name for name, (_, text) in answers.items() if b"skunkworks" in text or b"zachary" in text}

    assert {"ListJobs", "GetBalances", "ListGrants", "ListAlerts"} <= telling(secrets["auditor"], "user")
    for role in OPTIONS:
        assert not telling(secrets[role], role), role
    assert not telling(token(busy, "leader", "--login", "newcomer"), "leader")
