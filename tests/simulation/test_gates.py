"""Gates under every driver."""

from itertools import pairwise

import pytest

from tests import operators
from tests.lab import manifests as m

HOUR = 3600


class Ceph:
    """It is degraded for a while after the work on a node, and its status is refreshed once a minute."""

    def __init__(self, world, rebuild):
        self._world, self._rebuild, self.work_times = world, rebuild, []
        available = {"conditions": [{"type": "Available", "status": "True"}]}
        world.server.objects["APIService"]["ceph"] = m.make("APIService", "v1.ceph.rook.io", status=available)
        world.server.ceph, world.tasks["work"] = self._status, self._work
        self.degraded_until = 0

    def _work(self, _host, _variables):
        self._world.wait(61)
        self.work_times.append(self._world.now())

    def _status(self):
        checked = self._world.now() // 60 * 60
        is_degraded = checked < self.degraded_until or any(at < checked < at + self._rebuild for at in self.work_times)
        return operators.ceph(*["PG_DEGRADED"] * is_degraded, at=checked)


def test_the_next_node_waits_for_the_rebuild_though_the_status_lags(world, driver):
    ceph = Ceph(world, 1800)
    run = world.run(driver, safeupgrade_max_parallel=None)
    assert (run.exit_code, len(world.worked)) == (0, 4), run.text
    assert all(later - earlier > 1800 for earlier, later in pairwise(ceph.work_times))


@pytest.mark.parametrize(("gates", "code"), [([], 2), ([{"name": "rook-ceph", "timeout": "3h"}], 0)])
def test_a_rebuild_gets_an_hour_unless_the_user_gives_more(world, driver, gates, code):
    Ceph(world, 2 * HOUR)
    run = world.run(driver, hosts=["cp", "w1"], safeupgrade_gates=gates)
    assert (run.exit_code, world.worked) == (code, ["cp"] if code else ["cp", "w1"]), run.text
    assert ("data_not_synced" in run.text) == bool(code)


def test_what_was_degraded_before_is_not_blamed(world, driver):
    Ceph(world, 0).degraded_until = float("inf")
    run = world.run(driver)
    assert (run.exit_code, len(world.worked)) == (0, 4), run.text
    assert "Excused: CephCluster" in run.output[-1]


def test_what_has_recovered_since_is_not_excused_again(world, driver):
    Ceph(world, 0).degraded_until = world.now() + 1
    healthy = world.server.ceph

    def status():
        return operators.ceph("PG_DEGRADED", at=world.now()) if "w2" in world.worked else healthy()

    world.server.ceph = status
    run = world.run(driver)
    assert (run.exit_code, world.worked) == (2, ["cp", "w1", "w2"]), run.text


@pytest.mark.parametrize(("require", "cause"), [("status.[", "not valid JMESPath"), ("spec.ready", "is not true")])
def test_nothing_is_drained_for_a_gate_that_is_bad_or_closed(world, driver, require, cause):
    Ceph(world, 0)
    gate = {"name": "mine", "api_version": "ceph.rook.io/v1", "kind": "CephCluster", "require": require}
    run = world.run(driver, safeupgrade_gates=[gate])
    assert (run.exit_code, world.worked, world.cordoned) == (2, [], []), run.text
    assert cause in run.text + run.errors[0]


def test_a_minor_version_will_do_only_for_a_plan(world):
    run = world.run("rolling_upgrade", kube_version="1.34", safeupgrade_apply=False)
    assert run.exit_code == 0, run.text
    run = world.run("rolling_upgrade", kube_version="1.34")
    assert (run.exit_code, world.worked, "is not a full version" in run.text) == (2, [], True)
