"""What an operator is told about a wrong value in a site file or the settings."""

import pytest

from gridtally.ledger.site.site_file import Site
from gridtally.settings import Settings
from gridtally.values.models import parse_yaml
from gridtally_probe.errors import InputError

RULE = "{name: r, charge: {CPU: {cores: 1}}}"
SITE_FILE = {
    f"rules: [{', '.join([RULE] * 2001)}]": "rules: should have at most 2,000 entries",
    "rules: none": "rules: should be a list (found 'none')",
    "rules: [cpu]": "rules[0]: should have keys with values, as `key: value` (found 'cpu')",
    "rules: [{name: r, charge: {}}]": "rules[0].charge: should not be empty",
    "rules: [{charge: {CPU: {cores: 1}}}]": "rules[0].name: this key is required",
    "users: [ann, bob]": "users: should have keys with values, as `key: value`",
    "title: [a, b]": "title: should be one piece of text",
    f"title: {'x' * 501}": f"title: should have at most 500 characters (found '{'x' * 60}')",
    'currency: "a\\tb"': "currency: should be one line, without tabs or control characters (found 'a\\tb')",
    "ceiling: 1001": "ceiling: should be at most 1,000 (found '1001')",
    "ceiling: [1]": "ceiling: should be a number",
    "alerts: {forecast_days: -1}": "alerts.forecast_days: should be at least 0 (found '-1')",
    "alerts: {forecast_days: 1.5}": "alerts.forecast_days: should be a whole number (found '1.5')",
    "hosts: [{names: n1, shared: maybe}]": "hosts[0].shared: should be true or false (found 'maybe')",
    "cutovers: [{on: [1], old: a, new: b}]": "cutovers[0].on: should be a date, as YYYY-MM-DD",
    "cutovers: [{on: 2026-01-01, old: [''], new: b}]": "cutovers[0].old[0]: should not be empty",
    "virtual_machines: [{name: v, host: h, from: soon}]": (
        "virtual_machines[0].from: should be a time, as YYYY-MM-DD HH:MM (found 'soon')"
    ),
    "sharing: {group_prefix: a-b}": (
        "sharing.group_prefix: should have at most 30 characters out of `A-Z a-z 0-9 _` (found 'a-b')"
    ),
}


@pytest.mark.parametrize(("text", "message"), SITE_FILE.items(), ids=[text[:40] for text in SITE_FILE])
def test_a_wrong_value_in_a_site_file_is_explained_once_and_in_plain_words(text, message):
    with pytest.raises(InputError) as refusal:
        parse_yaml(Site, f"site: north\n{text}".encode(), "north.yaml")
    assert str(refusal.value) == f"north.yaml:2: {message}"


def test_a_name_with_a_wrong_character_is_told_which_are_allowed():
    with pytest.raises(InputError) as refusal:
        parse_yaml(Settings, b"kafka: {bootstrap: 'localhost:9092', prefix: My-Site}", "settings.yaml")
    assert str(refusal.value) == (
        "settings.yaml:1: kafka.prefix: should have at most 41 characters out of `a-z 0-9 _` "
        "and start with one of `a-z` (found 'My-Site')"
    )
