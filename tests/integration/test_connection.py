"""The ways to give credentials, through both transports."""

import json
from pathlib import Path

import pytest

from tests.support import run_module


@pytest.fixture(params=["client", "kubectl"])
def check(request, lab):
    lab.nodes("w1")
    transport = {"kubectl": str(lab.programs / "kubectl")} if request.param == "kubectl" else {}
    return lambda **params: run_module("pdb_guard", node="w1", **transport, **params)


def test_a_client_certificate_as_kubeadm_writes_it(lab, check):
    path = lab.control_plane.kubeconfig(name="certificate", **lab.control_plane.authority.credentials(days=1))
    for kubeconfig in (str(path), json.loads(path.read_text()), str(path)):
        assert check(kubeconfig=kubeconfig)["findings"] == []


def test_a_credential_plugin(lab, check):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": lab.control_plane.tokens["admin"]}}
    plugin = {"apiVersion": version, "interactiveMode": "Never", "command": "echo", "args": [json.dumps(answer)]}
    assert check(kubeconfig=str(lab.control_plane.kubeconfig(name="plugin", exec=plugin)))["findings"] == []


def test_the_variables_that_awx_sets_and_impersonation(lab, check, monkeypatch, tmp_path):
    plane = lab.control_plane
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    given = {"HOST": f"https://127.0.0.1:{plane.port}", "API_KEY": plane.tokens["admin"], "SSL_CA_CERT": str(plane.ca)}
    for name, value in {**given, "VERIFY_SSL": "True"}.items():
        monkeypatch.setenv(f"K8S_AUTH_{name}", value)
    assert check()["findings"] == []
    assert 'User "guest" cannot list' in check(impersonate_user="guest")["msg"]
    assert check(impersonate_user="guest", impersonate_groups=["a", "system:masters"])["findings"] == []
    assert "certificate" in check(ca_cert=str(Path(lab.directory, "clients.crt")))["msg"].lower()
