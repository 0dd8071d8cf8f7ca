"""The examples in the modules' documentation and in the manual run as they stand."""

import re
from importlib import import_module

import yaml

from tests.lab import manifests as m
from tests.support import ROOT


def test_the_modules_examples(lab, ansible):
    lab.nodes("w1", "w2", "w3")
    lab.run(*m.istiod(), on="w1")
    modules = [path.stem for path in sorted((ROOT / "plugins/modules").glob("*.py"))]
    for name in ("etcd_backup", "kubeadm_node", "previous_files"):  # these need a real node, which tests/e2e has
        modules.remove(name)
    examples = [
        import_module(f"ansible_collections.safeupgrade.k8s.plugins.modules.{name}").EXAMPLES for name in modules
    ]
    ansible.environment |= {
        "KUBESPRAY_DIR": str(ROOT / "tests/kubespray_shaped"),
        "ANSIBLE_ROLES_PATH": f"{ROOT}/playbooks/kubespray/roles",
    }
    tasks = [task for text in examples for task in yaml.safe_load(text) or ()]
    run = ansible.playbook(ansible.write("play.yml", [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    assert run.code == 0, run.output
    assert (lab.pods(on="w1"), lab.leftovers(), (ansible.directory / "plan.html").exists()) == ([], [], True)


def test_the_manuals_playbook_and_rules(lab, ansible):
    lab.nodes("w1", "w2", "w3")
    lab.run(*m.istiod(), on="w1")
    observer = lab.observe()
    [playbook] = re.findall(r"```yaml\n(- name:.*?)```", (ROOT / "README.md").read_text(), re.S)
    [rules] = re.findall(r"```yaml\n(safeupgrade_allow:.*?)```", (ROOT / "docs/findings.md").read_text(), re.S)
    inventory = ansible.write("hosts", "[workers]\nw1\nw2\n")
    run = ansible.playbook(ansible.write("play.yml", playbook), "-i", inventory, **yaml.safe_load(rules))
    assert run.code == 0, run.output
    assert (observer.lowest, observer.moves > 0, lab.leftovers()) == ({"istiod": 1}, True, [])
