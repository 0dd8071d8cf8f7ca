"""Drains whose outcome depends on the order in which the scheduler takes the pods."""

from tests.lab import manifests as m

from .scenes import UNSCHEDULABLE, codes_of, drain_of, running


def test_a_job_with_no_retries_left_gets_no_replacement_to_find_room_for():
    def drain(retries):
        return drain_of("w1", m.node("w2", cpu="1"), running(m.job("a", {"backoffLimit": retries}, cpu="2"), "w1"))

    assert (codes_of(drain(0)), codes_of(drain(1))) == (["job_interrupted"], ["pod_unschedulable"])


def test_a_pending_pod_that_the_departure_lets_in_is_a_risk_unless_it_is_a_sibling():
    def codes(rival_is_sibling):
        nodes = [m.node(name, labels={m.ZONE: "a"}) for name in ("w1", "w2")]
        apart = {"affinity": m.apart("a", m.ZONE), "own": {"podManagementPolicy": "Parallel"}}
        items = running(m.stateful_set("a", **apart), "w1", "")
        if not rival_is_sibling:
            del items[-1]["metadata"]["ownerReferences"]
        items[-1]["status"] = UNSCHEDULABLE
        return codes_of(drain_of(nodes, items))

    assert (codes(rival_is_sibling=True), codes(rival_is_sibling=False)) == (
        ["brief_outage"],
        ["brief_outage", "tight_fit"],
    )


def test_a_pending_pod_that_fits_already_may_take_the_room_of_a_handover():
    def codes(rival_cpu):
        rival = m.pod("rival", cpu=rival_cpu) | {"status": UNSCHEDULABLE}
        return codes_of(drain_of("w1", "w2", running(m.deployment("a", cpu="3"), "w1"), rival))

    assert (codes("2"), codes("1"), codes("5")) == (["tight_fit"], [], [])


def test_a_pending_sibling_that_takes_the_room_of_a_handover_is_no_risk():
    items = running(m.deployment("a", cpu="3"), "w1", "")
    items[-1]["status"] = UNSCHEDULABLE
    assert codes_of(drain_of("w1", "w2", items)) == []


def test_the_replacement_of_a_crashed_sibling_may_take_the_last_place_unless_it_has_an_identity():
    def codes(workload):
        items = running(workload, "w2", "w1", "w1")
        items[-1]["status"] = {"phase": "Running"}
        return codes_of(drain_of("w1", m.node("w2", cpu="2"), items))

    assert codes(m.deployment("a", cpu="1")) == []
    assert codes(m.stateful_set("a", own={"podManagementPolicy": "Parallel"}, cpu="1")) == ["tight_fit"]


def test_a_softly_tainted_node_is_left_for_the_pod_that_needs_it():
    def codes(*taints):
        picky = running(m.deployment("picky", cpu="3", nodeSelector={"disk": "ssd"}), "w1")
        ssd = [m.node("w1", cpu="8", labels={"disk": "ssd"}), m.node("w2", labels={"disk": "ssd"}, taints=taints)]
        return codes_of(drain_of(ssd, "w3", picky, running(m.deployment("easy", cpu="3"), "w1")))

    assert (codes(), codes({"key": "spare", "effect": "PreferNoSchedule"})) == (["tight_fit"], [])


def _in_zone(zone, *names, labels=None, **options):
    return [m.node(name, labels={m.ZONE: zone, **(labels or {})}, **options) for name in names]


def test_room_that_a_pod_has_only_where_its_partner_happens_to_land_is_not_spare():
    def codes(slots):
        nodes = [*_in_zone("a", "w1"), *_in_zone("a", "w9", cpu="64", pods=slots), *_in_zone("b", "w2", "w3", "w4")]
        follower = running(m.deployment("follower", affinity=m.apart("leader", m.ZONE, "podAffinity")), "w1")
        staying = m.pod("staying", "w9", labels={"app": "leader"})
        return codes_of(drain_of(nodes, follower, staying, running(m.deployment("leader"), "w1")))

    assert (codes(slots=2), codes(slots=110)) == (["tight_fit"], [])


def test_a_pod_that_lands_anywhere_in_a_zone_may_close_all_of_it_to_another():
    def codes(key):
        ssd = {"disk": "ssd"}
        nodes = [*_in_zone("c", "w1", labels=ssd), *_in_zone("a", "w4", "w5", "w6", labels=ssd)]
        picky = running(m.deployment("picky", nodeSelector=ssd, affinity=m.apart("rover", key)), "w1")
        rover = running(m.deployment("rover"), "w2")
        return codes_of(drain_of(nodes, _in_zone("b", "w2", "w3", "w7"), picky, rover, nodes=("w1", "w2")))

    assert (codes(m.ZONE), codes(m.HOSTNAME)) == (["tight_fit"], [])


def test_a_lone_pod_that_is_evicted_at_once_may_upset_the_spread_of_another_workload():
    def codes(tier):
        spread = m.spread("web", labelSelector={"matchLabels": {"tier": "front"}})
        web = m.deployment("web", labels={"tier": "front"}, topologySpreadConstraints=spread)
        lone = running(m.stateful_set("db", labels={"tier": tier}), "w1")
        staying = m.pod("staying", "w1", labels={"tier": "front"}) if tier == "back" else []
        return codes_of(
            drain_of("w1", "w2", "w3", running(web, "w1", "w2", "w3"), lone, staying, pod_selector="app in (web,db)")
        )

    assert (codes("front"), codes("back")) == (["brief_outage", "tight_fit"], ["brief_outage"])


def test_pending_pods_that_shun_a_replacement_may_take_every_node_before_it_does():
    """It preempts one, and the scheduler can overlook for five minutes that the anti-affinity went with that pod."""

    def codes(rivals):
        pending = running(m.deployment("rival", labels={"tier": "back"}, affinity=shun), *[""] * rivals)
        for pod in pending[2:]:
            pod["status"] = UNSCHEDULABLE
        vip = running(m.stateful_set("vip", labels={"tier": "back"}, priorityClassName="high"), "w1")
        return codes_of(drain_of("w1", "w2", "w3", m.make("PriorityClass", "high", value=100), vip, pending))

    term = {"labelSelector": {"matchLabels": {"tier": "back"}}, "topologyKey": m.HOSTNAME}
    shun = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    assert (codes(rivals=2), codes(rivals=1)) == (["brief_outage", "tight_fit"], ["brief_outage"])


def test_preemption_frees_no_volume_slot_that_the_victims_replacement_takes_back():
    def codes(victim, mode="ReadWriteOnce"):
        one_slot = m.make("CSINode", "w2", spec={"drivers": [{"name": "lab.csi", "allocatable": {"count": 1}}]})
        vip = running(m.stateful_set("vip", claim="vip", priorityClassName="high"), "w1")
        volumes = m.volume("vip"), m.volume("other", modes=[mode])
        high = m.make("PriorityClass", "high", value=100)
        return codes_of(
            drain_of("w1", "w2", one_slot, high, vip, running(victim("other", claim="other"), "w2"), *volumes)
        )

    assert codes(m.deployment) == ["pod_unschedulable"]
    # These replacements cannot start before the victim has gone.
    assert codes(m.stateful_set) == codes(m.deployment, "ReadWriteOncePod") == ["brief_outage", "pod_preempts"]


def test_a_pending_pod_that_can_preempt_already_may_take_the_room_and_the_budget():
    def codes(*spare_nodes, **rival):
        vip = m.pod("vip", cpu="4", priority=100, nodeSelector={m.HOSTNAME: "w2"}, **rival) | {"status": UNSCHEDULABLE}
        web = running(m.deployment("web", cpu="2"), "w1", "w2")
        return codes_of(drain_of("w1", "w2", *spare_nodes, web, m.budget("web", maxUnavailable=1), vip))

    assert codes() == ["tight_fit"]
    assert codes(preemptionPolicy="Never") == codes("w3") == []
