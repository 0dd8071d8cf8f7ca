"""The documentation says what the code does."""

import ast
import re
from importlib import import_module

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.doc_fragments.common import ModuleDocFragment
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.codes import CODES
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.controls.control import Control
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.opening import CONTROLS
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._variables import SPECS
from tests.support import ROOT, operation

MODULES = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["k8s"]


def essentials(options):
    return {
        name: {
            **{key: spec.get(key) for key in ("type", "elements", "default", "choices", "aliases", "required")},
            "options": essentials(spec.get("options") or spec.get("suboptions") or {}),
        }
        for name, spec in options.items()
    }


@pytest.mark.parametrize("name", MODULES)
def test_the_documented_options_are_the_real_ones(name):
    documented = yaml.safe_load(
        import_module(f"ansible_collections.safeupgrade.k8s.plugins.modules.{name}").DOCUMENTATION
    )
    options = documented["options"]
    for fragment in documented["extends_documentation_fragment"]:
        part = fragment.partition("common.")[2].upper() or "DOCUMENTATION"
        options |= yaml.safe_load(getattr(ModuleDocFragment, part))["options"]
    assert essentials(options) == essentials(operation(name).options)


def test_every_finding_is_in_the_manual():
    assert set(re.findall(r"^\| `([a-z0-9_]+)` \|", (ROOT / "docs/findings.md").read_text(), re.M)) == set(CODES)


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("roles/*/README.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_each_package_imports_only_those_before_it():
    order = ["_model", "_admission", "_scheduler", "_forecast", "_health", "_plan", "_kube", "_kubeadm", "_backup"]
    order += ["_drain", "_report", "_operations", "_runtime"]
    for place, package in enumerate(order):
        sources = "".join(path.read_text() for path in (ROOT / "plugins/module_utils" / package).rglob("*.py"))
        assert set(re.findall(r"from \.\.+(_\w+)", sources)) <= set(order[:place]), package


def test_every_finding_is_named_by_a_test():
    pages = [path for folder in ("unit", "integration") for path in (ROOT / "tests" / folder).glob("test_*.py")]
    assert set(CODES) - set(re.findall(r'"([a-z0-9_]+)"', "".join(path.read_text() for path in pages))) == set()


def test_every_variable_is_in_the_table():
    hooks = (ROOT / "docs/controls.md").read_text().partition("## Hooks")[2].partition("No hook runs")[0]
    listed = set(re.findall(r"^\| `([a-z0-9_]+)` \|", (ROOT / "docs/variables.md").read_text() + hooks, re.M))
    text = "".join(path.read_text() for path in ROOT.glob("playbooks/tasks/**/*.yml"))
    of_task_files = re.findall(r"\b((?:(?:kubeadm|k3s|rke2|rancher)_upgrade|patch_and_reboot)_\w+)\s+\| default", text)
    assert listed == {*SPECS, *of_task_files, "patch_and_reboot_only_if_needed"}


def test_the_roles_defaults_are_those_of_their_specs():
    for path in ROOT.glob("roles/*/defaults/main.yml"):
        for name, default in yaml.safe_load(path.read_text()).items():
            assert default == SPECS[name].get("default") or "{{" in default, name


def test_every_control_is_in_the_list():
    folder = ROOT / "plugins/plugin_utils/_roll/controls"
    for path in folder.glob("*.py"):
        import_module(f"{Control.__module__.rpartition('.')[0]}.{path.stem}")
    assert set(Control.__subclasses__()) == set(CONTROLS)


def test_only_the_adapter_touches_ansibles_internals():
    public = ("ansible.errors", "ansible.module_utils.", "ansible.plugins.lookup")
    files = [file for file in (ROOT / "plugins").rglob("*.py") if "_ansible" not in file.parts]
    for path, node in ((file, node) for file in files for node in ast.walk(ast.parse(file.read_text()))):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        modules += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        assert [name for name in modules if re.match(r"ansible\b", name) and not name.startswith(public)] == [], path
        if isinstance(node, ast.Attribute) and "module_utils" not in path.parts:
            assert node.attr not in ("_task", "_connection", "_loader", "_play_context", "_shared_loader_obj"), path


@pytest.mark.parametrize(
    ("folder", "registry"),
    [
        ("_health/node_checks", "_health/node_health.py"),
        ("_health/cluster_checks", "_health/cluster_health.py"),
        ("_scheduler/filters", "_scheduler/plugins.py"),
    ],
)
def test_no_check_or_filter_is_left_out_of_its_list(folder, registry):
    package = ROOT / "plugins/module_utils"
    first_parameter = r"^def ([a-z]\w+)\((?:context: \w+\) -> Iterator|_?simulated: \w+, _?pod: Pod\) -> Check)"
    defined = [
        f"{path.stem}.{name}"
        for path in (package / folder).glob("*.py")
        for name in re.findall(first_parameter, path.read_text(), re.M)
    ]
    assert defined
    assert [name for name in defined if name not in (package / registry).read_text()] == []
