"""The rolls and the drain that release 0.3.0 left unfinished are opened whole.

Each roll went in the order cp, w3 (the canary), w1, w2, and was paused, stopped or killed during the work on w1.
Prometheus had the alert Watchdog throughout. That release kept its alerts over a stop or a kill, but not over a pause.
"""

import json
import re
import shutil
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.identity import run_of
from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.monitoring import Monitoring
from tests.rolls import Rolls

RELEASE = Path(__file__).parent / "release_0_3_0"
STATE = json.loads((RELEASE / "state.json").read_text())
TIMESTAMP = "%Y-%m-%dT%H:%M:%SZ"


def as_of_now(stored):
    """Returns what was stored as if a process of this machine had written it, and had ended just now."""
    text = json.dumps(stored)
    seconds, timestamps = r"\b\d{10}(?=[,}])", r"\d{4}-\d\d-\d\dT[\d:]{8}Z"
    shift = int(time.time() - datetime.fromisoformat(max(re.findall(timestamps, text))).timestamp())

    def shifted(match):
        return datetime.fromtimestamp(datetime.fromisoformat(match[0]).timestamp() + shift, UTC).strftime(TIMESTAMP)

    with subprocess.Popen(["true"]) as process:
        ended = run_of(process.pid)
    text = re.sub(seconds, lambda match: str(int(match[0]) + shift), re.sub(timestamps, shifted, text))
    return json.loads(re.sub(r"controller/\d+/[\w-]+/[\w.]+", ended, text))


def create_nodes(lab, nodes):
    manifests = [m.node(name) for name in nodes]
    for manifest, node in zip(manifests, nodes.values(), strict=True):
        manifest["status"]["nodeInfo"]["bootID"] = node["boot_id"]
    lab.nodes(*manifests)


def mark_nodes(lab, nodes):
    """Writes under the release's own name, since the server records who set each field."""
    for name, node in nodes.items():
        patch = {"metadata": {"labels": node["labels"], "annotations": node["annotations"]}, "spec": node["spec"]}
        lab.api.patch("Node", f"{name}?fieldManager=safeupgrade.k8s", patch)


def our_leases(lab):
    names = (lease["metadata"]["name"] for lease in lab.api.list("Lease", "kube-system"))
    return [name for name in names if name.startswith("safeupgrade")]


def assert_nothing_is_left(lab):
    assert lab.leftovers() == []
    assert lab.cordoned() == []
    assert our_leases(lab) == []
    # What a cordon tells load balancers and autoscalers is not under the collection's own prefix.
    for meta in (node["metadata"] for node in lab.api.list("Node")):
        assert set(meta["labels"]) <= {m.HOSTNAME, m.CONTROL_PLANE}
        assert set(meta.get("annotations", ())) <= {"node.alpha.kubernetes.io/ttl"}


class StoredRoll(Rolls):
    def __init__(self, lab, ansible, name):
        stored = as_of_now(STATE[name])
        super().__init__(ansible, tuple(stored["nodes"]))
        create_nodes(lab, stored["nodes"])
        lab.run(m.deployment("web", 2), on="w3")
        mark_nodes(lab, stored["nodes"])
        ansible.write("work.yml", STATE["work"]["work.yml"])
        self._record, self._old_runs = ansible.write("record.json", stored["record"]), stored["record"]["runs"]
        self.variables |= {"safeupgrade_tasks": "work.yml", "safeupgrade_record": "record.json"}

    def assert_added_to_the_record(self):
        *old_runs, new_run = json.loads(self._record.read_text())["runs"]
        assert old_runs == self._old_runs
        assert new_run["outcome"] == "succeeded"
        assert new_run.keys() >= old_runs[0].keys()


def test_a_paused_roll_is_shown_and_resumed(lab, ansible):
    rolls = StoredRoll(lab, ansible, "paused_roll")
    status = ansible.playbook("safeupgrade.k8s.status").output
    assert "The roll work.yml has paused: 3 of 4 nodes done." in status
    assert re.search(r"grace asked for a pause at \S+: The shop is slow\.", status), status
    run = rolls.run()
    assert run.code == 0, run.output
    assert rolls.worked == ["w2"]
    assert "SUCCEEDED. 4 of 4 nodes done." in run.output
    rolls.assert_added_to_the_record()
    assert_nothing_is_left(lab)


@pytest.mark.skipif(not shutil.which("apt-get"), reason="Prometheus comes from Debian's packages")
def test_a_stopped_roll_waits_for_an_alert_that_began_after_its_first_run(lab, ansible, tmp_path_factory):
    rolls = StoredRoll(lab, ansible, "stopped_roll")
    with Monitoring(tmp_path_factory.mktemp("monitoring")) as monitoring:
        monitoring.metrics["shop_up"] = 0
        wait_for(lambda: "ShopDown" in monitoring.firing(), "the alert")
        prometheus = {"url": monitoring.url("prometheus"), "timeout": "60s"}
        with rolls.start(safeupgrade_prometheus=prometheus) as process:
            wait_for(
                lambda: "The alert ShopDown" in rolls.output or process.poll() is not None, "the roll to wait", 120
            )
            worked_meanwhile = rolls.worked
            monitoring.metrics["shop_up"] = 1
            assert process.wait(120) == 0, rolls.output
    assert worked_meanwhile == ["w1"], rolls.output
    assert "Watchdog" not in rolls.output
    assert rolls.worked == ["w1", "w2"]
    assert "SUCCEEDED. 4 of 4 nodes done." in rolls.output
    rolls.assert_added_to_the_record()
    assert_nothing_is_left(lab)


def test_a_killed_roll_is_resumed_at_the_node_that_it_held(lab, ansible):
    rolls = StoredRoll(lab, ansible, "killed_roll")
    run = rolls.run()
    assert run.code == 0, run.output
    assert rolls.worked == ["w1", "w2"]
    assert "SUCCEEDED. 4 of 4 nodes done." in run.output
    rolls.assert_added_to_the_record()
    assert_nothing_is_left(lab)


def test_under_the_releases_rights_a_roll_is_refused_before_it_changes_anything(lab, ansible, grant):
    def written():
        return [(node["metadata"].get("annotations"), node["spec"]) for node in lab.api.list("Node")]

    rolls = StoredRoll(lab, ansible, "paused_roll")
    before = written()
    run = rolls.run(safeupgrade_kubeconfig=grant("read-only", "drain", directory=RELEASE / "rbac"))
    assert run.code == 2, run.output
    assert re.search("Missing permission: .*leases in kube-system", run.output), run.output
    assert rolls.worked == []
    assert written() == before
    assert our_leases(lab) == []


def restore_withdrawal(lab, *, replacement_fails=""):
    """Returns the pod that has left its ReplicaSet and its Service, as it was before that."""
    stored = as_of_now(STATE["killed_withdrawal"])
    create_nodes(lab, stored["nodes"])
    lab.run(m.deployment("web", 2), m.service("web"), m.budget("web", minAvailable=2), on="w1")
    mark_nodes(lab, stored["nodes"])
    lab.kubelets.failing["web"] = replacement_fails
    pod, [marked] = lab.pods("web")[0]["metadata"], stored["pods"]
    mark = json.loads(marked["annotations"]["safeupgrade.k8s/released"])
    text = json.dumps(marked).replace(mark["hash"], pod["labels"]["pod-template-hash"])
    text = text.replace(mark["deployment_uid"], lab.api.get("Deployment", "web")["metadata"]["uid"])
    lab.api.patch("Pod", pod["name"], {"metadata": json.loads(text) | {"labels": dict.fromkeys(pod["labels"])}})
    lab.settle()
    return pod


def test_a_killed_withdrawal_is_finished(lab, drain):
    restore_withdrawal(lab)
    observer = lab.observe()
    result = drain()
    assert not result["failed"], result["msg"]
    assert lab.api.list("Pod", fieldSelector="spec.nodeName=w1") == []
    assert observer.lowest["web"] == 2
    drain(state="uncordoned")
    assert_nothing_is_left(lab)


def test_a_killed_withdrawal_is_undone_if_the_replacement_is_not_ready(lab, drain):
    before = restore_withdrawal(lab, replacement_fails="ImagePullBackOff")
    result = drain(state="uncordoned")
    assert not result["failed"], result["msg"]
    wait_for(lambda: len(lab.pods("web")) == 2, "the replacement to go")
    assert lab.api.get("Pod", before["name"])["metadata"]["labels"] == before["labels"]
    assert lab.ready("web") == 2
    assert_nothing_is_left(lab)
