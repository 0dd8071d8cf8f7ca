"""What runs store, and what a refusal means."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain import pod_requests
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.identity import is_alive, new_run
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.baseline import parse_baseline
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.errors import ApiError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model import annotations as marks
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError

# As format 1 is written. Every later version must go on reading these.
FORMAT_1 = {
    '{"owned":true,"phase":"drained","displaced":{"Deployment a/b":[3,2]},"version":1}': marks.Cordon(
        True, "drained", displaced={"Deployment a/b": [3, 2]}
    ),
    '{"at":5,"run":"r","version":1}': marks.Heartbeat("r", 5),
    '{"run":"r","version":1}': marks.SoftTaint("r"),
    '{"roll":"patch","version":1}': marks.Finished("patch"),
    '{"deployment":"b","deployment_uid":"u","generation":2,"hash":"h","ready":1,"version":1}': marks.Released(
        "h", "b", "u", 2, 1
    ),
    '{"nodes":["w1"],"original":{"minAvailable":1},"version":1}': marks.Relaxed({"minAvailable": 1}, ["w1"]),
}


FORMAT_1['{"at":7,"digest":"d","roll":"patch","version":1}'] = marks.Finished("patch", 7, "d")
FORMAT_1['{"holder":"r","known_issues":{"2d711642b726":2},"returned":true,"since":"s","version":1}'] = marks.RollRecord(
    "r", "s", returned=True, known_issues={marks.short_digest("x"): 2}
)


@pytest.mark.parametrize(("text", "mark"), FORMAT_1.items(), ids=range(len(FORMAT_1)))
def test_format_1_opens(text, mark):
    assert mark.read({mark.KEY: text}) == mark.read({mark.KEY: mark.encode()}) == mark


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"version":2,"owned":true,"phase":"x"}', '{"version":1,"owned":"no","phase":"x"}', '{"version":1}'],
)
def test_a_mark_that_is_damaged_or_newer_is_not_acted_on(text):
    assert marks.unreadable_annotations({marks.Cordon.KEY: text}) == [marks.Cordon.KEY]


def test_baselines():
    stored = {"version": 1, "damage": {"x": 2}, "nodes": {"w1": {"boot_id": "b"}}, "open_budgets": []}
    assert (
        parse_baseline(stored)
        == parse_baseline({"baseline": stored})
        == parse_baseline(parse_baseline(stored).as_dict())
    )
    for wrong in ({"findings": []}, {**stored, "version": 2}, {"baseline": "text"}):
        with pytest.raises(UserError, match="baseline"):
            parse_baseline(wrong)


def test_a_run_elsewhere_lives_until_its_heartbeat_expires():
    assert is_alive("other/1/space/a", heard=100, now=110)
    assert not is_alive("other/1/space/a", heard=100, now=130)
    assert is_alive(new_run(), heard=100, now=110)


BUDGET = {"details": {"causes": [{"reason": "DisruptionBudget"}]}}


@pytest.mark.parametrize(
    ("code", "status", "retry_after", "cause"),
    [
        (429, BUDGET, 0, "budget"),
        (429, BUDGET, 10, "stale"),
        (429, {"message": "Too many requests"}, 1, "busy"),
        (429, {"message": 'admission webhook "kubevirt" denied the request: migrating'}, 0, "webhook"),
        (404, {"message": 'admission webhook "cleaner" denied the request'}, 0, "webhook"),
        (500, {"message": 'Internal error occurred: failed calling webhook "x"'}, 0, "webhook"),
        (500, {"message": "This pod has more than one PodDisruptionBudget, which"}, 0, "fatal"),
        (
            403,
            {"message": "is being terminated", "details": {"causes": [{"reason": "NamespaceTerminating"}]}},
            0,
            "busy",
        ),
        (
            403,
            {"message": 'pods "webhook-1" is forbidden: User "u" cannot create resource "pods/eviction"'},
            0,
            "fatal",
        ),
        (504, {"message": "Timeout"}, 0, "no answer"),
    ],
)
def test_a_refusal_is_classified_by_its_cause(code, status, retry_after, cause):
    assert pod_requests.classify(ApiError("POST", code, status, retry_after)).cause == cause
