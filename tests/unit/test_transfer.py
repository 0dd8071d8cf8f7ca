"""Typed values reach a delegated host whole, and a host's answer can build nothing else."""

import json

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.transfer import decode, encode


def test_a_value_comes_back_with_its_types():
    rule = {"finding": "emptydir_data", "labels": "app in (a, b)", "name": "{{ text }}"}
    policy = parse_policy({"allow": [rule], "overrides": [{"node": "w1", "timeout": "5m"}]})
    value = {"policy": policy, "sets": [{"a"}, frozenset("b")], "pair": ("dict", None), "forever": float("inf")}
    assert decode(encode(value)) == value


@pytest.mark.parametrize("name", ["os:system", "._model.transfer:sys", "._model.transfer:decode", "._kube.api:Api"])
def test_nothing_but_the_collections_own_data_is_built(name):
    with pytest.raises(TypeError, match="is no dataclass or named tuple of this collection"):
        decode(json.dumps([name, {}]))
