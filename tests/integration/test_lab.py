"""The lab keeps to this machine."""

from ipaddress import ip_address

import pytest

from tests.lab import manifests as m
from tests.lab.client import StatusError, wait_for


def test_a_call_to_a_webhooks_service_ends_at_the_lab_and_names_a_loopback_address(lab):
    lab.create(m.service("policy"), m.webhook("policy"))
    address = lab.api.get("Service", "policy")["spec"]["clusterIP"]

    def is_refused():
        try:
            lab.api.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", m.pod("probe"))
        except StatusError:
            return address in lab.kubelets.endpoint.refused
        return False

    wait_for(is_refused, "the webhook to be called")
    assert ip_address(address).is_loopback
    with pytest.raises(StatusError, match="Bad Gateway"):
        lab.create(m.pod("probe"))
