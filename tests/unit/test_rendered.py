"""A variable is rendered once for several hosts only where it cannot differ between them."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.rendered import RenderedValues

SHARED = {"zone": "a", "alias": "{{ inventory_hostname }}", "hostvars": object(), "groups": {"all": ["w1", "w2"]}}


@pytest.mark.parametrize(
    ("written", "renders"),
    [
        ("inventory_hostname", 1),
        ("{{ zone | default(absent) }}", 1),
        ("{{ groups['all'][0] }}", 1),
        ("{{ lookup('safeupgrade.k8s.cluster_hosts', 'server') }}", 1),
        ("{{ alias }}", 2),
        ("{{ only_on_w2 | default('') }}", 2),
        ("{{\ninventory_hostname }}", 2),
        ("{{ {'a': {'b': 1}} | combine(alias) }}", 2),
        ([{"node": "{% if alias %}x{% endif %}"}], 2),
        ("{{ lookup('vars', 'ali' ~ 'as') }}", 2),
        ("{{ q('template', 'rules.j2') }}", 2),
        ("{{ hostvars.w1.zone }}", 2),
        ("{{ 9 | random }}", 2),
    ],
)
def test_how_often_two_hosts_have_it_rendered(written, renders):
    values, calls = RenderedValues(), []
    for own in ({"inventory_hostname": "w1"}, {"inventory_hostname": "w2", "only_on_w2": "x"}):
        values.value("setting", {**SHARED, **own, "setting": written}, calls.append)
    assert len(calls) == renders


def test_each_host_gets_its_own_value():
    values = RenderedValues()
    assert [values.value("setting", {"setting": own}, str) for own in (1, True, 1)] == ["1", "True", "1"]
