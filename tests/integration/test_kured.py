"""While a roll holds kured's lock, no kured can start a reboot."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.kured import KuredLock, find_locks, hold, release
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.api import connect
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from tests.lab import manifests as m
from tests.lab.client import wait_for

ANNOTATION = "weave.works/kured-node-lock"
NODES = ("w1", "w2")
OURS = "safeupgrade.k8s"


def daemon_set(name="kured", namespace="kube-system", **container):
    daemon = m.daemon_set(name, namespace=namespace)
    daemon["spec"]["template"]["spec"]["containers"][0] |= {"image": "lab.invalid/kubereboot/kured:1.23.0", **container}
    return daemon


def entry(holder, minutes_ago=0, ttl_minutes=0):
    """Returns a holder as kured writes it, with its times in nanoseconds."""
    created = (datetime.now(UTC) - timedelta(minutes=minutes_ago)).strftime("%Y-%m-%dT%H:%M:%S.%f123Z")
    return {"nodeID": holder, "metadata": {"unschedulable": False}, "created": created, "TTL": ttl_minutes * 60 * 10**9}


class Kured:
    """Judges the lock by the rules of kured's package daemonsetlock."""

    def __init__(self, lab, concurrency):
        self._api, self._concurrency = lab.api, concurrency
        self.locks = [KuredLock("kube-system", "kured", ANNOTATION, concurrency)]
        lab.create(daemon_set())

    @property
    def text(self):
        return self._api.get("DaemonSet", "kured", "kube-system")["metadata"]["annotations"].get(ANNOTATION)

    def write(self, value):
        text = value if isinstance(value, str | None) else json.dumps(value)
        self._api.patch("DaemonSet", "kured", {"metadata": {"annotations": {ANNOTATION: text}}}, "kube-system")

    def write_holders(self, *holders):
        self.write({"maxOwners": self._concurrency, "locks": holders} if self._concurrency > 1 else holders[0])

    def can_acquire(self, minutes_later=0):
        def has_expired(holder):
            then = datetime.now(UTC) + timedelta(minutes=minutes_later)
            ttl = timedelta(microseconds=holder.get("TTL", 0) // 1000)
            return bool(ttl) and then - datetime.fromisoformat(holder["created"]) >= ttl

        if self.text is None:
            return True
        try:
            value = json.loads(self.text)
        except ValueError:
            return False
        if self._concurrency == 1:
            return has_expired(value)
        holders = value.get("locks") or []
        return len(holders) < self._concurrency or any(map(has_expired, holders))

    def finish_reboot(self, node):
        value = json.loads(self.text)
        if self._concurrency == 1:
            assert value["nodeID"] == node
            self.write(None)
        else:
            value["locks"].remove(next(holder for holder in value["locks"] if holder["nodeID"] == node))
            self.write(value)


@pytest.fixture
def api(lab):
    with connect({"kubeconfig": lab.kubeconfig}) as api:
        yield api


@pytest.fixture(params=[1, 3], ids=["one_holder", "three_holders"])
def kured(request, lab):
    return Kured(lab, request.param)


def test_the_lock_is_found_by_kureds_own_settings(lab, api):
    lab.nodes("w1")
    own_namespace = {"name": "HOME_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
    from_key = {"name": "KURED_DS_NAME", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "name"}}}
    disabled = daemon_set("disabled", args=["--ds-name=disabled"])
    disabled["spec"]["template"]["spec"]["nodeSelector"] = {"no": "node"}
    lab.run(
        m.make("ConfigMap", "settings", "default", data={"CONCURRENCY": "4", "name": "mapped"}),
        m.daemon_set("agent"),
        disabled,
        daemon_set(),
        daemon_set("shares-the-default-lock"),
        daemon_set("flags", command=["kured", "--ds-name", "flags"], args=["--concurrency=5", "--concurrency=2"]),
        daemon_set(
            "variables",
            "default",
            args=["--ds-namespace=$(HOME_NAMESPACE)", "--lock-annotation=loses"],
            env=[own_namespace, from_key, {"name": "KURED_LOCK_ANNOTATION", "value": "wins"}],
            envFrom=[{"prefix": "KURED_", "configMapRef": {"name": "settings"}}, {"secretRef": {"name": "hook"}}],
        ),
    )
    assert find_locks(api) == [
        KuredLock("default", "mapped", "wins", 4),
        KuredLock("kube-system", "flags", ANNOTATION, 2),
        KuredLock("kube-system", "kured", ANNOTATION, 1),
    ]


def test_kured_is_kept_out_for_four_hours_or_until_the_release(api, kured):
    assert kured.can_acquire()
    assert hold(api, kured.locks, NODES) == ""
    assert not kured.can_acquire(minutes_later=239)
    assert kured.can_acquire(minutes_later=241)
    release(api, kured.locks)
    assert kured.text is None


def test_our_lock_is_written_again_only_after_ten_minutes(api, kured):
    kured.write_holders(*[entry(OURS, 9, 240)] * 3)
    before = kured.text
    hold(api, kured.locks, NODES)
    assert kured.text == before
    kured.write_holders(*[entry(OURS, 11, 240)] * 3)
    hold(api, kured.locks, NODES)
    assert not kured.can_acquire(minutes_later=239)


def test_a_reboot_is_named_until_it_ends_or_its_lock_expires(api, kured):
    kured.write_holders(entry("w2", 5, 30))
    assert hold(api, kured.locks, NODES) == "w2"
    assert not kured.can_acquire()
    kured.finish_reboot("w2")
    assert hold(api, kured.locks, NODES) == ""
    assert not kured.can_acquire()
    kured.write_holders(entry("w2", 31, 30), *[entry(OURS, 1, 240)] * 3)
    assert kured.can_acquire()
    assert hold(api, kured.locks, NODES) == ""
    assert not kured.can_acquire()


def test_the_place_of_a_rebooted_node_does_not_come_free(lab, api):
    kured = Kured(lab, 2)
    kured.write_holders(entry("w1"), entry("w2"))
    hold(api, kured.locks, NODES)
    kured.finish_reboot("w1")
    assert not kured.can_acquire()
    release(api, kured.locks)
    assert [holder["nodeID"] for holder in json.loads(kured.text)["locks"]] == ["w2"]


def test_an_administrators_lock_outlasts_the_roll(api, kured):
    # With a concurrency above 1, kured ignores the first of these.
    for manual in ('{"nodeID": "manual"}', "not JSON"):
        kured.write(manual)
        assert hold(api, kured.locks, NODES) == ""
        assert not kured.can_acquire()
        release(api, kured.locks)
        assert kured.text == manual


def test_the_rights_are_those_of_the_manifest(lab, grant):
    lab.nodes("w1")
    kured = Kured(lab, 1)
    lab.settle()
    with connect({"kubeconfig": str(lab.control_plane.kubeconfig("limited"))}) as api:
        assert find_locks(api) == []
        grant("read-only", "drain")
        assert find_locks(api) == kured.locks
        with pytest.raises(UserError, match="Missing permission: get and patch daemonsets in kube-system, for kured"):
            hold(api, kured.locks, NODES)
        grant("kured")
        right = {
            "verb": "patch",
            "group": "apps",
            "resource": "daemonsets",
            "namespace": "kube-system",
            "name": "kured",
        }
        review = ("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": {"resourceAttributes": right}})
        wait_for(lambda: api.send("POST", *review)["status"]["allowed"])
        hold(api, kured.locks, NODES)
        assert not kured.can_acquire()
        release(api, kured.locks)
        assert kured.can_acquire()
