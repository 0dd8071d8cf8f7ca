"""Quantities, durations and selectors: known values, then properties."""

from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity as clients_quantity

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.duration import format_duration, parse_duration
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.finding import rule_text
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.index import SelectorIndex
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.quantity import parse_quantity, scaled
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.selector import (
    Requirement,
    Selector,
    parse_selector,
    selector_of,
)
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import validated, with_environment
from tests.support import operation

KEYS = st.sampled_from(["app", "tier", "example.org/team", "in"])
VALUES = st.sampled_from(["a", "b", "web-1", "V_2.x"])
LABELS = st.dictionaries(KEYS, VALUES)
SETS = st.sets(VALUES, min_size=1).map(lambda values: tuple(sorted(values)))
REQUIREMENTS = st.builds(Requirement, KEYS, st.sampled_from(["In", "NotIn"]), SETS) | st.builds(
    Requirement, KEYS, st.sampled_from(["Exists", "DoesNotExist"]), st.just(())
)
SELECTORS = st.lists(REQUIREMENTS, max_size=3).map(lambda items: Selector(tuple(items)))


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("1", 1000),
        (".5", 500),
        ("1.", 1000),
        ("1n", 1),
        ("-1n", -1),
        ("1E", 10**21),
        ("1E3", 10**6),
        ("1.5Gi", 1610612736000),
        ("16Ei", (2**63 - 1) * 1000),
    ],
)
def test_quantities(text, thousandths):
    assert parse_quantity(text) == thousandths


@pytest.mark.parametrize("text", ["", "1K", "1 Gi", "Gi", "1e", "1e99999", "0x10", "1\n"])
def test_what_is_no_quantity(text):
    with pytest.raises(UserError, match="not a quantity"):
        parse_quantity(text)


@given(st.decimals(0, 10**5, places=3), st.sampled_from(["", "m", "u", "k", "M", "G", "Ki", "Mi", "Gi", "e2"]))
def test_quantities_agree_with_the_kubernetes_client_but_round_up(number, suffix):
    assert 0 <= parse_quantity(f"{number}{suffix}") - clients_quantity(f"{number}{suffix}") * 1000 < 1


@given(st.integers(0, 100), st.integers(0, 10**4))
def test_a_percentage_rounds_to_a_neighbour(percent, total):
    down, up = (scaled(f"{percent}%", total, round_up=way) for way in (False, True))
    assert down * 100 <= percent * total <= up * 100 <= down * 100 + 100


@pytest.mark.parametrize(
    ("text", "seconds"), [(90, 90), ("90s", 90), ("6m", 360), ("1h30m", 5400), ("1.5m", 90), ("500ms", 0.5)]
)
def test_durations(text, seconds):
    assert parse_duration(text, "timeout") == seconds


@given(st.integers(0, 10**7))
def test_a_duration_survives_being_written_out(seconds):
    assert parse_duration(format_duration(seconds), "timeout") == seconds


@given(st.text("0123456789.hms -=!(),inot/é", max_size=12))
def test_any_text_is_understood_or_refused_by_name(text):
    with suppress(UserError):
        assert parse_duration(text, "timeout") >= 0
    with suppress(UserError):
        assert isinstance(parse_quantity(text), int)
    with suppress(UserError):
        assert parse_selector(text, "pod_selector").matches({}) in (True, False)


@given(SELECTORS)
def test_a_selector_survives_being_written_out(selector):
    assert parse_selector(str(selector), "pod_selector") == selector


@given(st.lists(SELECTORS, max_size=8), LABELS)
def test_the_index_finds_what_a_scan_finds(selectors, labels):
    index = SelectorIndex()
    for number, selector in enumerate(selectors):
        index.add("default", selector, number)
    assert sorted(index.matching("default", labels)) == [n for n, item in enumerate(selectors) if item.matches(labels)]


@given(LABELS)
def test_null_selects_nothing_empty_everything_and_not_in_an_absent_key(labels):
    assert (selector_of(None).matches(labels), selector_of({}).matches(labels)) == (False, True)
    assert parse_selector("absent!=a,absent notin (b),!absent", "pod_selector").matches(labels)


@given(st.from_regex(r"[a-z0-9][-a-z0-9.]{0,6}", fullmatch=True) | st.sampled_from(["no", "null", "1e3", "010"]))
def test_an_offered_rule_is_yaml_for_the_same_name(name):
    assert yaml.safe_load(rule_text([("name", name)])) == {"name": name}


@pytest.mark.parametrize(
    ("nodes", "expected"), [(["w1"], 1800), (["w2"], 5), (["w1", "w2"], 1800), (["w2", "w3"], 3600)]
)
def test_nodes_that_go_together_get_the_longest_of_their_timeouts(nodes, expected):
    overrides = [{"node": "w2", "timeout": "5s"}, {"node": "w3", "timeout": "1h"}]
    assert parse_policy({"node": nodes, "timeout": "30m", "overrides": overrides}).timeout == expected


def test_a_grace_period_of_zero_is_no_force_deletion():
    assert parse_policy({"grace_period": "0"}).default.grace_period == 1


def test_the_request_timeout_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("K8S_AUTH_REQUEST_TIMEOUT", "7s")
    assert with_environment(validated(operation("pdb_guard"), {}))["request_timeout"] == "7s"
