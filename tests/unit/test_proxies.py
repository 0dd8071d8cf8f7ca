"""NO_PROXY, as the documentation of Go's httpproxy package describes it."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.proxies import proxy_from_environment


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("api.example.org", "", False),
        ("api.example.org", "*", True),
        ("api.example.org", "a, Example.org", True),
        ("api.example.org", "ample.org", False),
        ("example.org", ".example.org", False),
        ("api.example.org", "*.example.org", True),
        ("api.example.org", "example.org:6443", True),
        ("api.example.org", "example.org:443", False),
        ("192.0.2.3", "192.0.2.0/24", True),
        ("192.0.2.3", "192.0.2.4", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("localhost", "", True),
    ],
)
def test_which_servers_are_reached_directly(host, no_proxy, is_direct):
    environment = {"HTTPS_PROXY": "proxy", "HTTP_PROXY": "other", "no_proxy": no_proxy}
    assert proxy_from_environment(f"https://{host}:6443", environment) == ("" if is_direct else "proxy")
