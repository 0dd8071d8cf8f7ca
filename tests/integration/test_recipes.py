"""The commands of docs/recipes.md and of the nightly jobs run as written, from a checkout of kubespray's shape.

No host of these inventories can be reached, so no task can patch, reboot or restore the machine that runs the tests.
The lab's work on a node is delegated. tests/e2e and tests/real_kubespray run the task files that change a system.
"""

import json
import re
import shlex
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.lab import manifests as m
from tests.rolls import NOTE, UPGRADE_NODE, Rolls
from tests.support import ROOT, SHAPED

RECIPES = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", (ROOT / "docs/recipes.md").read_text(), re.M | re.S))
OLD, NEW = "v1.33.4", "v1.34.3"
# The recipes pass -b, and the lab gives no privileges.
NOTE_HOST = {**NOTE, "become": False}
SET_VERSION = {"ansible.builtin.import_tasks": UPGRADE_NODE, "become": False}


def blocks(recipe, language):
    return re.findall(rf"```{language}\n(.*?)```", RECIPES[recipe], re.S)


def commands(recipe):
    return "".join(blocks(recipe, "sh")).replace("\\\n", "").splitlines()


class Checkout:
    """A user's checkout of kubespray, with the inventories that the recipes name."""

    def __init__(self, ansible, hosts):
        self.ansible, self.rolls = ansible, Rolls(ansible, hosts, "kubespray_upgrade")
        shutil.copytree(SHAPED, ansible.directory, dirs_exist_ok=True)
        self.rolls.work(SET_VERSION, NOTE_HOST)
        self.variables = self.rolls.variables
        del self.variables["kubespray_dir"]
        self.variables["safeupgrade_check_hosts"] = False
        self.rolls.inventory["all"] = {"hosts": {host: self.rolls.unreachable() for host in hosts}}

    def run(self, command, code=0):
        inventory = {**self.rolls.inventory, "all": {**self.rolls.inventory["all"], "vars": self.variables}}
        for name in ("prod", "staging"):
            self.ansible.write(f"inventory/{name}/hosts.yml", inventory)
        run = self.ansible.run(*shlex.split(command))
        assert run.code == code, run.output
        return run.output

    def file(self, name):
        return self.ansible.directory / name


@pytest.fixture
def checkout(lab, ansible):
    lab.nodes(m.control_plane_node("cp"), "w1")
    return Checkout(ansible, ("cp", "w1"))


def test_every_recipe_has_a_test():
    assert [title for title in RECIPES if f"test_{title.lower().replace(' ', '_')}" not in globals()] == []


def test_a_kubespray_upgrade(lab, checkout):
    plan, prepare, upgrade = commands("A kubespray upgrade")
    assert "Upgrade plan for v1.34.3: 2 nodes in 2 waves" in checkout.run(plan)
    assert "Prepared 2 hosts, and restarted nothing." in checkout.run(prepare)
    assert lab.versions() == {"cp": OLD, "w1": OLD}

    output = checkout.run(upgrade)
    assert "Summary of the roll: SUCCEEDED. 2 of 2 nodes done." in output
    assert lab.versions() == {"cp": NEW, "w1": NEW}
    assert lab.leftovers() == []
    log = Path(re.search(r"Kubespray's own output goes to (\S+)\. With -v", output)[1])
    assert "TASK [lab_work : Upgrade the simulated node" in log.read_text()
    assert "TASK [lab_work : Upgrade the simulated node" not in output


def test_several_releases_behind(checkout):
    """The stand-in has no releases, and so no route, tags or requirements. tests/kubespray has the real ones."""
    plan, _, _, step = commands("Several releases behind")
    assert "[version_skipped]" in checkout.run(plan, code=2)
    assert step == commands("A kubespray upgrade")[-1], "another test runs that"


def test_a_change_of_settings(lab, checkout):
    playbook, work = checkout.file("playbooks/upgrade_cluster.yml"), "    - role: lab_work\n"
    runtime = "    - {role: container-engine, tags: containerd}\n"
    playbook.write_text(playbook.read_text().replace(work, runtime + work))
    checkout.ansible.write("roles/container-engine/tasks/main.yml", [NOTE_HOST])
    [change] = commands("A change of settings")
    output = checkout.run(change)
    assert re.findall(r"(\w+): drained", output) == ["cp", "w1"]
    assert checkout.rolls.worked == ["cp", "w1"]
    assert lab.versions() == {"cp": OLD, "w1": OLD}


def test_monthly_patching(lab, checkout):
    [patch] = commands("Monthly patching")
    assert "No route to host" in checkout.run(patch, code=4)
    assert lab.leftovers() == []

    checkout.ansible.write("patch_and_reboot", [NOTE_HOST])  # A file of that name goes before the shipped one.
    assert "Summary of the roll: SUCCEEDED. 2 of 2 nodes done." in checkout.run(patch)
    assert checkout.rolls.worked == ["cp", "w1"]


def test_a_bad_canary(lab, ansible):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2")
    lab.run(m.deployment("web"), on="w1")
    checkout, upgrade = Checkout(ansible, ("cp", "w1", "w2")), commands("A kubespray upgrade")[-1]
    status, roll_back = commands("A bad canary")
    checkout.variables["pre_upgrade_timeout"] = "3s"
    lab.kubelets.failing_nodes["w1"] = "RunContainerError"
    output = checkout.run(upgrade, code=2)
    assert "The suspect is the canary, w1. It is cordoned and drained again." in output
    assert "-e safeupgrade_hosts=w1" in output.partition("To take the canary back")[2]
    assert "RunContainerError" in checkout.run(status)

    # The shipped way back restarts a host's services, so the lab's own takes its place.
    del checkout.variables["pre_upgrade_timeout"]
    ansible.write("undo.yml", [SET_VERSION])
    checkout.run(f"{roll_back} -e safeupgrade_tasks=undo.yml -e kube_version=1.33.4")
    assert lab.versions() == {"cp": NEW, "w1": OLD, "w2": OLD}
    assert lab.cordoned() == []

    lab.kubelets.failing_nodes.clear()
    assert "Summary of the roll: SUCCEEDED. 3 of 3 nodes done" in checkout.run(upgrade)
    assert set(lab.versions().values()) == {NEW}


def test_restoring_etcd(checkout):
    """Both commands begin on etcd's hosts, and go no further without them."""
    describe, restore = commands("Restoring etcd")
    for command in (describe, restore):
        output = checkout.run(command, code=2)
        assert re.findall(r"fatal: \[(\w+)\]: UNREACHABLE", output) == ["cp"]
        assert "The restore needs cp, which did not answer" in output


def test_the_nightly_check(lab, ansible, grant):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2")
    ansible.environment["KUBECONFIG"] = grant("read-only")
    [check] = commands("The nightly check")
    run = ansible.run(*shlex.split(check))
    assert run.code == 0, run.output
    plan = json.loads((ansible.directory / "plan.json").read_text())
    assert plan["version"] == "v1.34"
    assert plan["verdict"] == "ready"


def github_script(ansible):
    steps = yaml.safe_load((ROOT / "examples/nightly/github.yml").read_text())["jobs"]["plan"]["steps"]
    [step] = [step for step in steps if "secrets." in str(step)]
    [secret] = step["env"]
    ansible.environment[secret] = Path(ansible.environment["KUBECONFIG"]).read_text()
    ansible.environment["KUBECONFIG"] = str(ansible.directory / "absent")
    return step["run"]


def gitlab_script(_):
    return "\n".join(yaml.safe_load((ROOT / "examples/nightly/gitlab.yml").read_text())["could-we-upgrade"]["script"])


@pytest.mark.parametrize("script_of", [github_script, gitlab_script])
def test_a_nightly_job_fails_at_a_blocker_and_keeps_both_reports(lab, ansible, grant, script_of):
    lab.nodes("w1", "w2")
    lab.run(m.pod("debug", "w1"))
    ansible.environment["KUBECONFIG"] = grant("read-only")
    [user] = yaml.safe_load(Path(ansible.environment["KUBECONFIG"]).read_text())["users"]
    run = ansible.run(shutil.which("bash"), "-exc", script_of(ansible))
    assert run.code == 2, run.output
    page, document = ((ansible.directory / name).read_text() for name in ("plan.html", "plan.json"))
    assert json.loads(document)["verdict"] == "blocked"
    assert "unmanaged_pod" in page
    assert user["user"]
    assert [key for key, secret in user["user"].items() if secret in run.output + page + document] == []


def test_from_staging_to_production(lab, checkout):
    staging, plan, production = commands("From staging to production")
    checkout.ansible.write("change.yml", *blocks("From staging to production", "yaml"))
    checkout.run(staging)
    for node in ("cp", "w1"):  # From here on, the lab is production.
        lab.kubelets.report(node, kubeletVersion=OLD)
    assert "/change.yml -e kube_version=1.34.3 -e safeupgrade_approved_plan=approved.json" in checkout.run(plan)
    assert re.search("CHG-1234.*its soak has 23h59m", checkout.file("approved.html").read_text(), re.S)
    assert re.search(r"its soak has 23h59m\w* to go", checkout.run(production, code=2))

    record = json.loads(checkout.file("staging.json").read_text())
    ended = datetime.fromisoformat(record["runs"][-1]["written_at"]) - timedelta(days=1)
    record["runs"][-1]["written_at"] = f"{ended:%Y-%m-%dT%H:%M:%SZ}"
    checkout.ansible.write("staging.json", record)
    refusal = checkout.run(f"{production} -e kube_version=1.34.2", code=2)
    assert "The approved plan is for v1.34.3, and this run for v1.34.2." in refusal
    assert lab.versions() == {"cp": OLD, "w1": OLD}

    assert "SUCCEEDED. 2 of 2 nodes done. The cluster is production." in checkout.run(production)
    assert lab.versions() == {"cp": NEW, "w1": NEW}
