"""All that a release offered is still offered."""

from importlib import import_module
from pathlib import Path

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.codes import ALLOWABLE_CODES, CODES
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import safe_drain
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.work import work_of_task_file
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._variables import Variables
from tests.simulation.world import DRIVERS, World
from tests.support import ROOT, operation

RELEASES = [yaml.safe_load(path.read_text()) for path in sorted(Path(__file__).parent.glob("*/interface.yaml"))]
# Their defaults are now applied last: one after K8S_AUTH_REQUEST_TIMEOUT, and the others by whether a roll has paused.
LATE_DEFAULTS = ("request_timeout", "resume_within", "safeupgrade_resume_within")
each_release = pytest.mark.parametrize("release", RELEASES)


def assert_offered(released, current):
    for name, was in released.items():
        now = current[name]
        for key in ("type", "elements", "required"):
            assert now.get(key) == was.get(key), name
        for key in ("choices", "aliases"):
            assert set(now.get(key, ())) >= set(was.get(key, ())), name
        if name not in LATE_DEFAULTS:
            assert now.get("default") == was.get("default"), name
        assert_offered(was.get("options", {}), now.get("options") or now.get("suboptions", {}))
    assert [name for name, now in current.items() if now.get("required") and name not in released] == []


@each_release
def test_modules(release):
    for name, released in release["modules"].items():
        module = import_module(f"ansible_collections.safeupgrade.k8s.plugins.modules.{name}")
        if released["connects"]:
            options = operation(name).options
            if name == "safe_drain":  # It applies this default last, so that it can tell whether the user has set one.
                options = options | {"timeout": options["timeout"] | {"default": safe_drain.DEFAULT_TIMEOUT}}
            assert_offered(release["connection_options"] | released["options"], options)
            assert name in yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["k8s"]
        else:
            assert_offered(released["options"], yaml.safe_load(module.DOCUMENTATION)["options"])
        assert set(yaml.safe_load(module.RETURN)) >= set(released["returns"])


@each_release
def test_roles(release):
    for name, released in release["roles"].items():
        specs = yaml.safe_load((ROOT / f"roles/{name}/meta/argument_specs.yml").read_text())
        assert_offered(released, specs["argument_specs"]["main"]["options"])
        assert set(yaml.safe_load((ROOT / f"roles/{name}/defaults/main.yml").read_text())) >= set(released)


def test_a_roll_still_reads_every_variable(tmp_path, monkeypatch):
    asked, value = set(), Variables.value
    monkeypatch.setattr(Variables, "value", lambda own, name, *default: asked.add(name) or value(own, name, *default))
    world = World(tmp_path, ["cp"], ["w1"])
    world.take_place_of_the_cluster(monkeypatch)
    remote = {"safeupgrade_delegate": "cp", "kube_config_dir": "/k", "drain_fallback_enabled": True}
    assert [world.run(driver, **remote).exit_code for driver in DRIVERS] == [0] * len(DRIVERS)
    in_yaml = "".join(
        path.read_text() for place in ("playbooks/**", "roles/*/[dt]*") for path in ROOT.glob(f"{place}/*.yml")
    )
    work_of_task_file(None, Variables({"safeupgrade_tasks": "patch_and_reboot"}.get))
    names = {name for release in RELEASES for name in release.get("variables") or release["other_variables"]}
    assert {name for name in names - asked if name not in in_yaml} == set()


@each_release
def test_playbooks_and_finding_codes(release):
    assert [name for name in release["playbooks"] if not (ROOT / "playbooks" / name).is_file()] == []
    assert set(release["finding_codes"]) <= set(CODES)
    assert set(release["allowable_codes"]) <= ALLOWABLE_CODES
