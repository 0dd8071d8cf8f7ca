"""Runs on a copy of ansible-core in which a private name has changed, as it may in any release."""

import re
import shutil
from pathlib import Path

import ansible as installed
import pytest

from tests.lab import manifests as m
from tests.rolls import NOTE, Rolls


def use_changed_copy(ansible, changes):
    copy = ansible.directory / "core/ansible"
    shutil.copytree(Path(installed.__file__).parent, copy)
    for path in copy.rglob("*.py"):
        text = changed = path.read_text()
        for pattern, replacement in changes.items():
            changed = re.sub(pattern, replacement, changed)
        if changed != text:
            path.write_text(changed)
    ansible.environment["PYTHONPATH"] = str(copy.parent)


def flat(run):
    return " ".join(run.output.split())


def renamed(*names):
    return {rf"\b{name}\b": f"{name}_renamed" for name in names}


@pytest.mark.parametrize(
    ("name", "driver", "cause"),
    [
        ("FinalQueue", "rolling_upgrade", "it lacks ansible.executor.task_queue_manager.FinalQueue"),
        ("_unreachable_hosts", "overlay", "it lacks TaskQueueManager._unreachable_hosts"),
    ],
)
def test_a_roll_is_refused_before_it_changes_anything(lab, ansible, name, driver, cause):
    lab.nodes(m.control_plane_node("cp"), "w1")
    use_changed_copy(ansible, {**renamed(name), r"(?m)^__version__ = '2\..*": "__version__ = '2.99.0'"})
    rolls = Rolls(ansible, ("cp", "w1"), driver)
    rolls.work(NOTE)
    run = rolls.run()
    assert run.code == 2, run.output
    assert f'"msg": "A roll cannot run on ansible-core 2.99.0, because {cause},' in flat(run)
    assert len(re.findall(r"was tested up to ansible-core 2\.\d+, and this is 2\.99\.0", flat(run))) == 1
    assert rolls.worked == []
    assert lab.cordoned() == []
    assert lab.leftovers() == []


def test_the_playbooks_that_only_read_still_work(lab, ansible):
    lab.nodes(m.control_plane_node("cp"), "w1")
    names = ("FinalQueue", "PlayIterator", "ModuleArgsParser", "load_list_of_blocks", "send_callback", "_uuid")
    use_changed_copy(ansible, renamed(*names))
    rolls = Rolls(ansible, ("cp", "w1"), "kubespray_upgrade")
    rolls.inventory["all"]["hosts"] = {"cp": {}, "second": {"safeupgrade_node": "w1"}}
    rolls.inventory["kube_node"]["hosts"] = {"second": {}}
    playbooks = ("plan", "status", "pause", "recover")
    site = [{"import_playbook": f"safeupgrade.k8s.{name}"} for name in playbooks]
    work = ansible.write("work.yml", [NOTE])
    site.append({"import_playbook": "safeupgrade.k8s.plan", "vars": {"safeupgrade_tasks": str(work)}})
    run = rolls.run(playbook=ansible.write("site.yml", site))
    assert run.code == 0, run.output
    assert run.output.count(": 2 nodes in 2 waves") == 2, run.output
    assert "  cp, w1\n    kubelet: v1.33.4 -> v1.34.3" in run.output, "every host has kubespray's default version"
    assert "there is nothing to pause" in run.output
    assert "[WARNING]: A roll cannot run on ansible-core" in flat(run)
