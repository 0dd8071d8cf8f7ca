"""Every control under every driver, on the stand-ins. tests/integration has the same wiring under the real Ansible."""

import json
from datetime import datetime
from itertools import pairwise

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.failure import DrainError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll import jobs
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll.home import request_pause
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring import endpoint, webhook
from tests.lab import manifests as m
from tests.unit.scenes import running

from .playbook import Interrupted
from .world import World

EVERYONE = ["cp", "w1", "w2", "w3"]
DAY = 86400
SPREAD = "safeupgrade.k8s/spread"
FAILS = {"failed": True, "msg": "no space left", "rc": 28}


def hooks(world, *names):
    return {f"safeupgrade_{name}": [world.file(name)] for name in names}


def on(wanted, effect):
    return lambda host, _: effect() if host == wanted else None


def code_of_a_pause(driver):
    return 0 if driver.endswith("_upgrade") else 2


class Monitoring:
    """Prometheus's rules and Alertmanager's silences, as their HTTP APIs give them."""

    def __init__(self):
        self.firing, self.silences, self.answers_empty = ["Watchdog"], {}, False
        self.states = dict  # gives the state of more alerts, by name

    def answer(self, method, path, body):
        if path.startswith("/api/v1/rules"):
            states = dict.fromkeys(self.firing, "firing") | self.states()
            alerts = [{"state": state, "labels": {"alertname": name}} for name, state in states.items()]
            return {"data": {"groups": [{"rules": [{"health": "ok", "duration": 900, "alerts": alerts}]}]}}
        if path == "/api/v2/status":
            return {"versionInfo": {"version": "0.25.0"}}
        if method == "POST":
            key = body.get("id", str(len(self.silences)))
            self.silences[key] = {**body, "id": key, "status": {"state": "active"}, "lingers": "id" in body}
            return {"silenceID": key}
        silence = self.silences[path.rpartition("/")[2]]
        if method == "DELETE":
            silence["status"]["state"] = "expired"
        return silence

    def active(self, *, lingering):
        active = (item for item in self.silences.values() if item["status"]["state"] == "active")
        return sorted({item["comment"].split()[-1] for item in active if item["lingers"] == lingering})


@pytest.fixture
def monitoring(monkeypatch):
    monitoring = Monitoring()

    def direct(_, method, path, body):
        is_empty = monitoring.answers_empty and method == "POST"
        return 200, "" if is_empty else json.dumps(monitoring.answer(method, path, body))

    monkeypatch.setattr(endpoint.Endpoint, "_direct", direct)
    return monitoring


@pytest.fixture
def posts(monkeypatch):
    posts = []
    monkeypatch.setattr(webhook, "post", lambda url, headers, body: posts.append({"url": url, **body}))
    return posts


NOTIFY = {"safeupgrade_notify": [{"url": "https://chat/SECRET"}]}


def test_each_hook_runs_in_its_place(world, driver):
    names = ["before_roll", "before_drain", "after_node", "after_roll", "on_failure"]
    names += ["prepare"] * (driver != "overlay")
    run = world.run(driver, hosts=["cp", "w1"], **hooks(world, *names))
    prepared = ["prepare:cp", "prepare:w1"] * (driver != "overlay")
    per_node = [f"{name}:{host}" for host in ("cp", "w1") for name in ("before_drain", "work", "after_node")]
    ours = [entry for entry in world.log if not entry.startswith(("etcd", "kubernetes_apps"))]
    assert (run.exit_code, ours[:-1]) == (0, ["before_roll:cp", *prepared, *per_node]), run.text
    assert (world.log[-1].partition(":")[0], world.marks) == ("after_roll", [])


@pytest.mark.parametrize(
    ("name", "worked"), [("before_roll", []), ("prepare", []), ("before_drain", []), ("after_node", ["cp"])]
)
def test_a_hook_that_fails_stops_the_roll_with_every_node_in_service(world, driver, name, worked):
    world.tasks[name] = on("cp", lambda: FAILS)
    run = world.run(driver, **hooks(world, name, "on_failure"))
    assert (run.exit_code, world.cordoned, world.log[-1]) == (2, [], "on_failure:cp"), run.text
    if (driver, name) == ("overlay", "prepare"):
        assert ("It needs the role safeupgrade.k8s.preflight" in run.text, world.worked) == (True, [])
    else:
        assert (f"of safeupgrade_{name} failed with the return code 28 on cp." in run.text, world.worked) == (
            True,
            worked,
        ), run.text
        assert "no space left" not in run.text


def test_a_host_has_only_its_own_hooks(world, driver):
    run = world.run(driver, {"w2": hooks(world, "before_drain", "after_node")})
    hooked = [entry for entry in world.log if "_drain" in entry or "_node" in entry]
    assert (run.exit_code, hooked) == (0, ["before_drain:w2", "after_node:w2"])


def test_a_setting_for_the_whole_run_that_differs_between_hosts_is_refused(world, driver):
    run = world.run(driver, {"w2": {"safeupgrade_max_waves": 1}})
    assert (run.exit_code, world.log) == (2, [])
    assert "safeupgrade_max_waves differs between cp and w2" in run.text


@pytest.mark.parametrize("outcome", ["undone", "refused"])
def test_after_node_undoes_before_drain(world, driver, outcome):
    def fail(*_):
        raise DrainError("the timeout ran out", [])

    seen = []
    world.tasks["after_node"] = lambda host, variables: seen.append((host, variables["safeupgrade_outcome"]))
    if outcome == "undone":
        world.drain = fail
    else:
        world.tasks["before_drain"] = lambda *_: world.set_ready("cp", False)
    run = world.run(driver, **hooks(world, "before_drain", "after_node"))
    assert (run.exit_code, seen, world.cordoned, world.worked) == (2, [("cp", outcome)], [], []), run.text


def test_a_hook_skips_its_node(world, driver):
    world.tasks["before_drain"] = on("w1", lambda: {"facts": {"safeupgrade_skip_node": True}})
    run = world.run(driver, **hooks(world, "before_drain"))
    assert (run.exit_code, world.worked) == (0, ["cp", "w2", "w3"])
    assert "w1: SKIPPED, a hook set safeupgrade_skip_node" in run.text


def ask_for_a_pause(world):
    world.ask(request_pause, "", "")


@pytest.mark.parametrize(
    ("settings", "effect", "reason"),
    [
        ({"safeupgrade_max_waves": 2}, lambda world: None, "safeupgrade_max_waves allows 2 waves in a run."),
        ({"safeupgrade_stop_after": "1h"}, lambda world: world.wait(3600), "Nothing starts after"),
        ({"safeupgrade_stop_after": "1h"}, lambda world: world.wait(2000), "would take about 33m20s"),
        ({"safeupgrade_stop_after": "1h", "safeupgrade_canary_soak": "2h"}, lambda world: None, "Nothing starts"),
        ({}, ask_for_a_pause, "Someone asked for a pause at 2027-01-15T08:00:00Z."),
    ],
)
def test_a_pause_is_resumed_a_week_later(world, driver, posts, settings, effect, reason):
    world.tasks["work"] = on("w1", lambda: effect(world))
    paused = world.run(driver, **settings, **NOTIFY, **hooks(world, "after_roll", "on_failure"))
    assert (paused.exit_code, reason in paused.text) == (code_of_a_pause(driver), True), paused.text
    assert (world.log[-3:-1], world.cordoned, world.marks) == (
        ["work:cp", "work:w1"],
        [],
        ["finished", "spread", "status"],
    )
    assert (world.log[-1][:10], [post["event"] for post in posts]) == ("after_roll", ["started", "paused"])
    world.wait(7 * DAY)
    assert (world.run(driver).exit_code, world.worked, world.marks) == (0, EVERYONE, [])


def test_a_stopped_roll_is_resumed_only_soon(world, driver):
    world.tasks["work"] = on("w2", lambda: FAILS)
    world.run(driver)
    world.run(driver)
    world.wait(4 * DAY)
    world.tasks.clear()
    assert world.run(driver).exit_code == 0
    assert (world.worked[:4], sorted(world.worked[4:])) == (["cp", "w1", "w2", "w2"], EVERYONE)


def test_nodes_whose_marks_have_lapsed_go_last(world):
    for _ in range(3):
        world.run("rolling_upgrade", hosts=world.workers, safeupgrade_max_waves=1)
        world.wait(31 * DAY)
    assert world.worked == ["w1", "w2", "w3"]


def test_a_time_of_day_that_has_just_passed_is_refused(world, driver):
    run = world.run(driver, safeupgrade_stop_after=f"{datetime.fromtimestamp(world.now() - 540):%H:%M}")
    assert (run.exit_code, world.log) == (2, [])
    assert "more than 16 hours away" in run.errors[0]


def test_soaks(world, driver):
    times = []
    world.tasks["work"] = lambda *_: times.append(world.now())
    assert world.run(driver, safeupgrade_canary_soak="10m", safeupgrade_wave_soak="1m").exit_code == 0
    assert [round(later - times[0]) for later in times] == [0, 60, 660, 720]


def test_a_new_alert_stops_the_roll_until_it_is_gone(world, driver, monitoring):
    settings = {"safeupgrade_prometheus": {"url": "http://p", "timeout": "1m"}}
    world.tasks["work"] = on("w2", lambda: monitoring.firing.append("ShopDown"))
    for _ in range(2):
        run = world.run(driver, **settings)
        assert (run.exit_code, world.worked) == (2, ["cp", "w1", "w2"]), run.text
        assert "The alert ShopDown is firing" in run.output[-1]
    monitoring.firing.pop()
    assert (world.run(driver, **settings).exit_code, world.worked, world.marks) == (0, EVERYONE, [])


def test_an_alert_in_the_canarys_soak_ends_the_soak_and_cordons_the_canary(world, driver, monitoring):
    settings = {"safeupgrade_prometheus": {"url": "http://p", "timeout": "1m"}, "safeupgrade_canary_soak": "1h"}
    world.tasks["work"], began = on("w1", lambda: monitoring.firing.append("ShopDown")), world.now()
    run = world.run(driver, **settings)
    assert (run.exit_code, world.worked, world.cordoned) == (2, ["cp", "w1"], ["w1"]), run.text
    assert ("The suspect is the canary, w1." in run.output[-1], world.now() - began < 120) == (True, True)


def test_the_soak_is_a_minute_by_default_and_the_first_node_is_the_canary_where_there_is_no_worker(world, driver):
    for name in (*world.workers, "spare"):
        world.node(name)["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = ""
    starts = []
    world.tasks["work"] = lambda *_: starts.append(world.now())
    run = world.run(driver, safeupgrade_canary_soak=None)
    assert [round(later - earlier, -1) for earlier, later in pairwise(starts)] == [60, 0, 0], run.text
    assert "No other was tried" in run.output[-1]


@pytest.mark.parametrize("driver", ["rolling_upgrade", "kubespray_upgrade"])
def test_a_canary_that_is_skipped_is_replaced(world, driver):
    world.tasks["before_drain"] = on("w1", lambda: {"facts": {"safeupgrade_skip_node": True}})
    run = world.run(driver, safeupgrade_max_parallel=2, **hooks(world, "before_drain"))
    assert [wave.hosts for wave in run.roll.schedule.waves] == [["cp"], ["w1"], ["w2"], ["w3"]], run.text
    assert (run.exit_code, world.worked) == (0, ["cp", "w2", "w3"])


def test_the_alert_of_mixed_versions_is_expected_while_the_version_changes(world, monitoring):
    def upgrade(host, _):
        monitoring.firing = ["KubeVersionMismatch"]
        world.node(host)["status"]["nodeInfo"]["kubeletVersion"] = "v1.34.3"

    world.tasks["work"] = upgrade
    run = world.run("rolling_upgrade", safeupgrade_prometheus={"url": "http://p"}, kube_version="1.34.3")
    assert (run.exit_code, world.worked) == (0, EVERYONE), run.text


def test_an_alert_after_the_last_node_is_no_success(world, driver, monitoring):
    world.tasks["work"] = on("w3", lambda: monitoring.firing.append("ShopDown"))
    assert world.run(driver, safeupgrade_prometheus={"url": "http://p"}).exit_code == 2


def test_a_node_is_silenced_while_it_is_out(world, driver, monitoring):
    seen = []
    world.tasks["work"] = lambda *_: seen.extend(monitoring.active(lingering=False))
    assert world.run(driver, safeupgrade_alertmanager={"url": "http://a"}).exit_code == 0
    assert (seen, monitoring.active(lingering=False), monitoring.active(lingering=True)) == (EVERYONE, [], EVERYONE)


@pytest.mark.parametrize(("alerts", "worked"), [([], ["w1"]), (["ShopDown"], [])])
def test_the_controls_are_asked_again_after_a_long_wait_for_a_job(world, monitoring, monkeypatch, alerts, worked):
    def await_jobs(*_):
        world.wait(2.5 * 3600)
        del world.server.objects["Pod"]["training-0"]
        monitoring.firing += alerts
        return []

    monkeypatch.setattr(jobs, "await_jobs", await_jobs)
    world.add(running(m.job("training", own={"backoffLimit": 0}), "w1"))
    monitored = {"safeupgrade_prometheus": {"url": "http://p"}, "safeupgrade_alertmanager": {"url": "http://a"}}
    monitored["safeupgrade_alertmanager"]["node_labels"] = ["node"]
    run = world.run("rolling_upgrade", hosts=["w1"], **monitored)
    assert (world.worked, world.cordoned) == (worked, []), run.text
    assert len(monitoring.silences) == 1 + len(worked)


@pytest.mark.parametrize(("days_later", "is_kept"), [(1, True), (20, False)])
def test_the_spread_of_a_failed_roll_counts_only_for_a_run_that_resumes_it(world, days_later, is_kept):
    def noted():
        [lease] = (item for item in world.server.leases.values() if SPREAD in item["metadata"].get("annotations", ()))
        return lease["metadata"]["annotations"][SPREAD]

    world.tasks["work"] = on("w1", lambda: FAILS)
    world.run("rolling_upgrade")
    first = noted()
    world.wait(days_later * DAY)
    world.run("rolling_upgrade")
    assert (noted() == first) == is_kept


def test_an_empty_answer_from_alertmanager_is_named(world, driver, monitoring):
    monitoring.answers_empty = True
    run = world.run(driver, safeupgrade_alertmanager={"url": "http://a"})
    assert (run.exit_code, world.worked) == (2, [])
    assert "Alertmanager at a did not answer as Alertmanager does" in run.text


def interrupt():
    raise Interrupted


@pytest.mark.parametrize(
    ("effect", "outcome", "cause"),
    [
        (lambda: FAILS, "stopped", "The task 'work' failed with the return code 28 on w1, which stays cordoned."),
        (lambda: {"unreachable": True, "msg": "no route"}, "stopped", "could not reach w1, which stays cordoned."),
        (interrupt, "interrupted", "The run was interrupted by SIGTERM."),
    ],
)
def test_every_ending_is_told(world, driver, monitoring, posts, effect, outcome, cause):
    world.tasks["work"] = on("w1", effect)
    record = world.directory / "record.json"
    run = world.run(driver, safeupgrade_alertmanager={"url": "http://a"}, safeupgrade_record=str(record), **NOTIFY)
    [entry] = json.loads(record.read_text())["runs"]
    assert (run.exit_code, entry["outcome"], cause in entry["cause"]) == (2, outcome, True), entry["cause"]
    assert [node["outcome"] for node in entry["nodes"]] == ["done", "failed", "not_started", "not_started"]
    assert [(post["event"], cause in post["text"]) for post in posts] == [("started", False), ("stopped", True)]
    assert all(" on simulation (https://api) has " in post["text"] for post in posts)
    assert monitoring.active(lingering=False) == monitoring.active(lingering=True) == []


def test_a_receiver_gets_only_its_events_and_its_address_stays_secret(world, driver, posts):
    world.tasks["work"] = lambda *_: FAILS
    receivers = [{"url": "https://chat/SECRET", "events": ["stopped"]}, {"url": "http://other", "events": "finished"}]
    run = world.run(driver, safeupgrade_notify=receivers, safeupgrade_roll="<!channel>")
    assert [(post["url"], post["event"]) for post in posts] == [("https://chat/SECRET", "stopped")]
    assert ("SECRET" in run.text, "&lt;!channel&gt;" in posts[0]["text"]) == (False, True)


def test_a_record_that_cannot_be_written_in_mid_roll_is_in_the_summary_and_the_notification(world, driver, posts):
    record = world.directory / "record.json"
    world.tasks["work"] = on("w1", lambda: record.write_text("mine") and None)
    run = world.run(driver, safeupgrade_record=str(record), **NOTIFY)
    assert (run.exit_code, record.read_text()) == (0, "mine")
    assert all("The record could not be written" in text for text in (run.output[-1], posts[-1]["text"]))


@pytest.mark.parametrize("driver", ["kubespray_upgrade", "overlay"])
def test_damage_by_the_last_play_is_named_and_stays_new(world, driver):
    world.tasks["kubernetes_apps"] = lambda *_: world.set_ready("db-0", False)
    run = world.run(driver)
    assert (run.exit_code, world.worked) == (2, EVERYONE)
    assert "The cluster got worse after the play 'Install Kubernetes apps'" in run.text
    assert world.run(driver).exit_code == 2
    world.tasks.clear()
    world.set_ready("db-0", True)
    assert (world.run(driver).exit_code, world.worked, world.marks) == (0, EVERYONE, [])


@pytest.mark.parametrize(
    ("driver", "code"), [("rolling_upgrade", 0), ("kubespray_upgrade", 0), ("own play", 2), ("overlay", 2)]
)
def test_nothing_is_applied_against_the_users_word(world, driver, code):
    run = world.run(driver, safeupgrade_apply=False)
    assert (run.exit_code, world.log, world.marks) == (code, [], [])


@pytest.mark.parametrize(
    ("settings", "waves"),
    [
        ({"serial": 3}, [1, 3, 2]),
        ({"serial": "100%", "safeupgrade_max_parallel": 2}, [1, 2, 2, 1]),
        ({"serial": [1, 1, 4]}, [1, 1, 4]),
        ({}, [1] * 6),
    ],
)
def test_kubesprays_serial_bounds_the_plans_waves(tmp_path, monkeypatch, settings, waves):
    world = World(tmp_path, ["cp2", "cp1", "cp3"], [f"w{number}" for number in range(6)])
    world.take_place_of_the_cluster(monkeypatch)
    run = world.run("kubespray_upgrade", **settings)
    assert (run.exit_code, world.worked[:3]) == (0, ["cp2", "cp1", "cp3"]), run.text
    assert [len(wave.hosts) for wave in run.roll.schedule.waves[3:]] == waves


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({"safeupgrade_max_parallel": 1, "serial": 2, "hosts": ["w1", "w2"]}, "Give the play serial: 1."),
        ({"safeupgrade_hosts": "w1"}, "Here, use --limit."),
        ({"safeupgrade_stop_afetr": "1h"}, "Did you mean safeupgrade_stop_after?"),
    ],
)
@pytest.mark.parametrize("driver", ["own play", "overlay"])
def test_what_a_play_cannot_honour_is_refused(world, driver, settings, refusal):
    run = world.run(driver, **settings)
    assert (run.exit_code, world.log, refusal in run.text) == (2, [], True), run.text
