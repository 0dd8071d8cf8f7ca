"""Bad input names its cause, and changes nothing."""

import json
import socket

import pytest

from tests.lab import manifests as m
from tests.lab.control_plane import free_port


@pytest.fixture(params=["client", "kubectl"])
def attempt(request, lab, drain):
    lab.nodes("worker-1", "worker-2")

    def attempt(**params):
        transport = {"kubectl": str(lab.programs / "kubectl")} if request.param == "kubectl" else {}
        result = drain(**{"node": "worker-1", **transport, **params})
        assert (result["failed"], result["changed"], result["safe"]) == (True, False, False)
        assert (lab.leftovers(), lab.is_cordoned("worker-1")) == ([], False)
        assert "SECRET" not in json.dumps(result)
        return result["msg"]

    return attempt


def test_misspelt_options(attempt):
    cases = [
        ({"node": "wroker-1"}, "Did you mean 'worker-1'?"),
        ({"node": "worker-1.example.org"}, "Did you mean 'worker-1'?"),
        ({"node": []}, "at least one node"),
        ({"timeout": "5 minutes"}, "timeout: '5 minutes' is not a duration"),
        ({"timeout": "0"}, "above zero"),
        ({"grace_period": "-5"}, "grace_period: '-5' is not a duration"),
        ({"pod_selector": "app in web"}, "pod_selector: 'app in web' is not a label selector"),
        ({"allow": [{"finding": "emptydir"}]}, "Did you mean 'emptydir_data'?"),
        ({"allow": [{"finding": "emptydir_data", "namspace": "x"}]}, "Did you mean 'namespace'?"),
        ({"allow": [{"finding": "emptydir_data", "name": ""}]}, "'name' needs one non-empty value"),
        ({"allow": [{"name": "x"}]}, "'finding' is missing"),
        ({"allow": ["emptydir_data"]}, "a rule is a mapping"),
        ({"allow": [{"finding": "unmanaged_pod", "where": "metadata.name =="}]}, "not valid JMESPath"),
    ]
    for params, expected in cases:
        assert expected in attempt(**params)


def test_kubeconfigs_that_are_missing_or_broken(attempt, tmp_path):
    path = tmp_path / "config"
    assert f"{path} does not exist" in attempt(kubeconfig=str(path))
    for text in ("users:\n- token: SECRET-TOKEN: [\n", "SECRET-TOKEN", '{"clusters": 5, "token": "SECRET-TOKEN"}', ""):
        path.write_text(text)
        assert "kubeconfig" in attempt(kubeconfig=str(path)), text
    assert "give a path" in attempt(kubeconfig="users:\n- token: SECRET-TOKEN\n")
    assert "labb" in attempt(context="labb")


def test_servers_that_refuse_or_never_answer(lab, attempt):
    closed = lab.control_plane.kubeconfig(server=f"https://127.0.0.1:{free_port()}", name="closed")
    assert "Cannot reach the API server" in attempt(kubeconfig=str(closed))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = lab.control_plane.kubeconfig(server=f"https://127.0.0.1:{silent.getsockname()[1]}", name="silent")
        assert "timed out" in attempt(kubeconfig=str(config), request_timeout="1s")


def test_credentials_that_do_not_work(lab, attempt):
    expired = lab.control_plane.kubeconfig(name="expired", token="SECRET-EXPIRED")
    assert "wrong or have expired" in attempt(kubeconfig=str(expired))
    outdated = lab.control_plane.kubeconfig(name="outdated", **lab.control_plane.authority.credentials(days=-1))
    assert "wrong or have expired" in attempt(kubeconfig=str(outdated))
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "sh"}
    failing = lab.control_plane.kubeconfig(name="plugin", exec={**plugin, "args": ["-c", "echo SECRET >&2; exit 1"]})
    assert "exec" in attempt(kubeconfig=str(failing))


def test_missing_permissions(lab, attempt, grant):
    lab.run(m.deployment("web", 2), on="worker-1")
    assert 'cannot list resource "nodes"' in attempt(kubeconfig=str(lab.control_plane.kubeconfig("limited")))
    message = attempt(kubeconfig=grant("read-only"))
    assert "Missing permission: " in message
    assert "patch nodes" in message
    assert "create pods/eviction in default" in message


def test_a_later_versions_mark_is_not_overwritten(lab, drain):
    lab.nodes("w1", "w2")
    marks = {"safeupgrade.k8s/cordon": '{"version":2}'}
    lab.api.patch("Node", "w1", {"metadata": {"annotations": marks}, "spec": {"unschedulable": True}})
    for state in ("drained", "cordoned", "uncordoned"):
        assert "written by a later version" in drain(state=state)["msg"]
    assert marks.items() <= lab.node("w1")["metadata"]["annotations"].items()
