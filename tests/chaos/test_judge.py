"""Each rule of the judge fires on a made-up timeline that breaks it, and none fires on a sound one."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from . import timeline as t
from .judge import RULES, judge
from .runs import ROOT
from .scenario import CHANGES, DRIVERS, FAULTS, SECRET, SHORT_TIMEOUT, SIGNALS, SPARE, App, Node, Scenario, draw

NODES = [Node("cp1", is_worker=False), Node("w1"), Node("w2"), Node("w3")]
APPS = [App("shop", "Deployment", has_service=True), App("export", "Job")]
NAMES = [node.name for node in NODES]


class Story:
    """A made-up roll. Each entry takes a second."""

    def __init__(self, driver="rolling_upgrade", nodes=NODES, **settings):
        self.scenario = Scenario(0, driver, nodes, APPS, **settings)
        self.entries, self.run, self.done = [], 0, set()
        self.add(*(t.NodeSeen(node.name) for node in nodes))

    def add(self, *entries):
        for entry in entries:
            entry.at = len(self.entries)
            self.entries.append(entry)
        return self

    def start(self, **options):
        self.run += 1
        return self.add(t.RunStarted(self.run, pid=4000 + self.run, **options))

    def cordon(self, node):
        return self.add(t.NodeSeen(node, is_cordoned=True))

    def work(self, node, *during, has_failed=False):
        return self.add(t.WorkBegan(self.run, node), *during, t.WorkEnded(self.run, node, has_failed))

    def back(self, node, **state):
        self.done.add(node)
        return self.add(t.NodeSeen(node, **state))

    def roll(self, *nodes, during=()):
        for node in nodes:
            self.cordon(node).work(node, *during).back(node)
        return self

    def probe(self, node="w1"):
        pod = t.PodSeen("probe", node=node, is_ready=True, started_at=len(self.entries))
        return self.add(pod, replace(pod, is_gone=True))

    def past_the_canary(self, **options):
        return self.start(**options).roll("cp1", "w1").probe()

    def end(self, verdict="SUCCEEDED", code=None, done=None, more="", **fields):
        done = len(self.done) if done is None else done
        output = f"Summary of the roll: {verdict}. {done} of {len(self.scenario.nodes)} nodes done.\n{more}"
        code = 2 * (verdict in ("STOPPED", "INTERRUPTED")) if code is None else code
        return self.add(t.RunEnded(self.run, code, output if verdict else "", **fields))

    def finish(self, **fields):
        return self.roll(*(name for name in NAMES if name not in self.done)).end(**fields)

    def evict(self, pod, **state):
        return self.add(replace(pod, **state), replace(pod, **state, is_evicted=True, is_stopping=True), gone(pod))

    def rules(self):
        return {violation.rule for violation in judge(self.scenario, self.entries)}


def pod(name, node, app="shop", **state):
    return t.PodSeen(name, app, node, **{"is_ready": True, **state})


def gone(seen):
    return replace(seen, is_gone=True)


def record(outcome="succeeded", done=NAMES):
    nodes = [{"node": name, "outcome": "done"} for name in done]
    return json.dumps({"format": 1, "runs": [{"change": "run-1", "outcome": outcome, "nodes": nodes}]})


def told(event, text="4 of 4 nodes done."):
    return t.Notified(1, event, {"text": text})


def second_start(*entries, code=2, output="Process 4001 runs this roll."):
    during = (t.RunStarted(9, beside=1), *entries, t.RunEnded(9, code, output))
    return Story().past_the_canary().roll("w2", during=during).finish()


def hand_over(**state):
    story = Story().add(OLD).past_the_canary().cordon("w2").add(replace(OLD, is_released=True), pod("new", "w1"))
    return story.evict(OLD, is_released=True, **state).work("w2").back("w2").finish()


def evicted_job(summary):
    job = pod("export-1", "w2", "export")
    return Story().add(job).past_the_canary().cordon("w2").evict(job).work("w2").back("w2").finish(more=summary)


def evicted_endpoint(plan):
    story = Story().add(OLD).past_the_canary().cordon("w2").evict(OLD).work("w2").back("w2").finish()
    story.entries[-1].output = plan + story.entries[-1].output
    return story


def gathered(summary):
    first, second = pod("first", "w1"), pod("second", "w2")
    story = Story().add(first, OLD).start().roll("cp1").cordon("w1").add(second).evict(first).work("w1").back("w1")
    story.probe().cordon("w2").add(pod("third", "w1"), pod("fourth", "w1")).evict(second).evict(OLD)
    return story.work("w2").back("w2").finish(more=summary)


def paused(status="2 of 4 nodes done."):
    return Story().start(max_waves=2).roll("cp1", "w1").end("PAUSED").add(t.Asked(1, "status", output=status)).start()


def damaged(*damage):
    return Story().past_the_canary().roll("w2", during=(t.Broken("w1", "pods crash later"), *damage))


def timed_out(change):
    story = Story().past_the_canary(has_short_timeouts=True).roll("w2", during=[change]).end("STOPPED")
    story.entries[-1].at += SHORT_TIMEOUT
    return story


def all_back(**settings):
    return Story(**settings).past_the_canary().roll("w2", "w3")


OLD = pod("old", "w2")
CRASHING = pod("crashing", "w1", is_ready=False, is_failing=True)
DOWN = t.NodeSeen("w1", is_ready=False)
REBOOT = t.Broken("w1", "reboots later")
SERVERS = [Node("cp2", is_worker=False), *NODES]

SOUND = {
    "a plain roll": all_back().end(),
    "a pause, with the canary tried afterwards": paused().probe().finish(),
    "a refused second start": second_start(),
    "a hand-over": hand_over(is_withdrawn=True),
    "an evicted Job that is named": evicted_job("Job default/export used up a retry."),
    "a lost spread that is named": gathered("warning: [spread_lost] Deployment default/shop has 2 pods"),
    "a record": all_back(has_record=True).end(record=record()),
    "a notification": all_back(has_webhook=True).add(told("finished")).end(),
    "damage that stops the roll": damaged(CRASHING).end("STOPPED").add(gone(CRASHING), t.Repaired()).start().finish(),
    "damage that the roll may not have seen": damaged().add(CRASHING, gone(CRASHING)).finish(),
    "a kill in the work": (
        Story()
        .past_the_canary()
        .cordon("w2")
        .work("w2", t.Signalled(1, "SIGKILL"))
        .end("", -9)
        .start()
        .work("w2")
        .back("w2")
        .finish()
    ),
    "a stop under short timeouts": timed_out(t.Changed("rollout", "shop")).start().finish(),
    "a first batch of two in a play of one's own": (
        Story("own play", width=2)
        .start()
        .roll("cp1")
        .cordon("w1")
        .cordon("w2")
        .work("w1")
        .work("w2")
        .back("w1")
        .back("w2")
        .probe("w2")
        .finish()
    ),
}

BROKEN = {
    "impossible_work_drains_nothing": [Story().start(mistake="misspelt task").cordon("cp1").end("STOPPED")],
    "a_wave_waits_for_the_last": [
        Story(width=2).past_the_canary().cordon("w2").work("w2").roll("w3"),
        Story().past_the_canary().cordon("w2").cordon("w3").work("w2").work("w3"),
    ],
    "siblings_finish": [Story().start().cordon("cp1").work("cp1").end("STOPPED")],
    "only_a_sound_node_returns": [
        Story().start().cordon("cp1").work("cp1", has_failed=True).back("cp1"),
        Story().start().cordon("cp1").work("cp1").back("cp1", is_ready=False),
    ],
    "damage_stops_the_roll": [
        damaged(CRASHING).roll("w3"),
        damaged(DOWN).end("STOPPED").start().roll("w3"),
    ],
    "an_unasked_reboot_stops_the_roll": [Story().past_the_canary().roll("w2", during=[REBOOT]).finish()],
    "a_second_start_is_refused": [
        second_start(code=0),
        second_start(output="Refused."),
        second_start(t.HookRan(9, "before_roll")),
    ],
    "a_rerun_does_only_the_rest": [paused().roll("cp1")],
    "anothers_cordon_stays": [Story().cordon(SPARE).start().add(t.NodeSeen(SPARE))],
    "the_control_plane_goes_first_and_singly": [
        Story().start().roll("w1"),
        Story(nodes=SERVERS).start().roll("cp1").add(t.NodeSeen("cp1", is_ready=False)).roll("cp2"),
    ],
    "every_run_ends_with_a_summary": [
        Story().start().add(t.Signalled(1, "SIGTERM")).end("", 1),
        all_back().end(has_hung=True),
    ],
    "exit_zero_means_done_or_paused": [
        Story().past_the_canary().end(),
        Story().past_the_canary().end("STOPPED", 0),
        Story("overlay").past_the_canary(max_waves=2).end("PAUSED", 0),
        Story().start(max_waves=1).cordon("cp1").work("cp1").end("PAUSED"),
        all_back().cordon("w1").end(),
        damaged().roll("w3", during=[CRASHING]).end(),
    ],
    "the_canary_passes_first": [
        paused().roll("w2"),
        Story(canary_soak=10).past_the_canary().roll("w2"),
        Story(canary_soak=3).past_the_canary().add(pod("flaps", "w1", restarts=1, started_at=13)).roll("w2"),
    ],
    "pods_leave_only_a_node_that_may_be_drained": [
        Story().start().evict(OLD).end(),
        Story(hooks=["before_drain"])
        .start()
        .add(t.HookRan(1, "before_drain", "w2", True))
        .cordon("w2")
        .evict(OLD)
        .end(),
    ],
    "a_move_keeps_the_application_up": [
        Story().start().cordon("w2").evict(OLD).end(),
        Story().add(OLD).start().cordon("w2").add(replace(OLD, is_withdrawn=True)).end(),
        hand_over(),
    ],
    "only_a_drained_node_is_changed": [
        Story().start().work("cp1"),
        Story().add(OLD).past_the_canary().roll("w2"),
    ],
    "the_verdict_is_true": [
        Story().start().end("INTERRUPTED"),
        all_back().add(t.Signalled(1, "SIGINT")).end(),
        Story().start().cordon("cp1").work("cp1", has_failed=True).end("PAUSED"),
    ],
    "the_totals_are_those_of_all_runs": [paused().probe().finish(done=2), Story().start().end("STOPPED", done=1)],
    "the_summary_names_the_harm": [evicted_job("Nothing was lost.")],
    "the_notifications_agree": [
        all_back(has_webhook=True).end(),
        all_back(has_webhook=True).add(told("stopped")).end(),
        all_back(has_webhook=True).add(told("finished", "1 of 1 node done.")).end(),
    ],
    "the_record_agrees": [
        all_back(has_record=True).end(),
        all_back(has_record=True).end(record=record("stopped")),
        all_back(has_record=True).end(record=record(done=["cp1"])),
        Story(has_record=True).start().end("STOPPED", record=record("stopped")),
    ],
    "status_and_pause_know_the_roll": [
        paused("1 of 4 nodes done."),
        paused("No roll is running, and none is waiting to be resumed."),
        Story().start().roll("cp1", during=[t.Asked(1, "pause", output="No roll is running on this cluster.")]),
        Story().add(t.Asked(1, "status", code=2)),
    ],
    "a_complete_roll_leaves_nothing": [all_back().end(leftovers=["Lease safeupgrade-k8s-roll"])],
    "a_tasks_output_stays_on_the_console": [
        all_back().end(record=SECRET),
        all_back().end(stored=SECRET),
        Story().add(told("stopped", SECRET)),
        paused(SECRET),
    ],
    "a_pause_is_honoured": [
        Story().start().roll("cp1", during=[t.Asked(1, "pause")]).roll("w1"),
        Story().start().add(t.Asked(1, "pause", is_while_planning=True)).roll("cp1"),
        Story().start(max_waves=1).roll("cp1", "w1").end("PAUSED"),
    ],
    "only_a_cause_stops_the_roll": [
        Story().start().add(t.Changed("rollout", "shop")).end("STOPPED"),
        Story().start().end("PAUSED"),
        Story().start(has_short_timeouts=True).add(t.Changed("rollout", "shop")).end("STOPPED"),
        timed_out(t.Changed("node joins", "never Ready")),
    ],
    "a_service_keeps_an_endpoint_unless_that_was_foretold": [evicted_endpoint("")],
    "a_workload_is_as_spread_as_before_or_is_named": [gathered("")],
    "the_roll_completes": [paused().end("PAUSED")],
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_roll_breaks_no_rule(name):
    assert judge(SOUND[name].scenario, SOUND[name].entries) == []


@pytest.mark.parametrize(("rule", "case"), [(rule, case) for rule in BROKEN for case in range(len(BROKEN[rule]))])
def test_a_rule_fires(rule, case):
    assert rule in BROKEN[rule][case].rules()


def test_a_foretold_gap_of_a_service_breaks_no_rule_on_services():
    rules = evicted_endpoint("Service default/shop, in wave 3").rules()
    assert "a_service_keeps_an_endpoint_unless_that_was_foretold" not in rules


def test_every_rule_is_shown_to_fire():
    assert set(BROKEN) == {rule.__name__ for _, rule in RULES}


def test_a_seed_always_draws_the_same_scenario():
    assert draw(7) == draw(7)


def test_the_seeds_draw_every_event_under_every_driver():
    drawn = {(scenario.driver, event.what) for scenario in map(draw, range(400)) for event in scenario.events}
    events = (*SIGNALS, *FAULTS, *CHANGES, "pause", "second start")
    assert drawn == {(driver, what) for driver in DRIVERS for what in events}


def test_the_observer_imports_nothing_from_the_collection():
    script = "import sys, tests.chaos.__main__; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, capture_output=True, text=True)
    assert "ansible" not in modules.stdout
