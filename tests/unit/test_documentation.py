"""The documentation says what the code does."""

import re
from importlib import import_module

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.doc_fragments.common import ModuleDocFragment
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.codes import CODES
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.hooks import HOOKS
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
    order = ["_model", "_admission", "_scheduler", "_forecast", "_health", "_plan", "_kube", "_kubeadm", "_drain"]
    order += ["_report", "_operations", "_runtime"]
    for place, package in enumerate(order):
        sources = "".join(path.read_text() for path in (ROOT / "plugins/module_utils" / package).rglob("*.py"))
        assert set(re.findall(r"from \.\.+(_\w+)", sources)) <= set(order[:place]), package


def test_every_finding_is_named_by_a_test():
    pages = [path for folder in ("unit", "integration") for path in (ROOT / "tests" / folder).glob("test_*.py")]
    assert set(CODES) - set(re.findall(r'"([a-z0-9_]+)"', "".join(path.read_text() for path in pages))) == set()


def test_every_variable_is_in_the_table():
    listed = set(re.findall(r"^\| `([a-z0-9_]+)` \|", (ROOT / "docs/variables.md").read_text(), re.M))
    specs = [yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/argument_specs.yml")]
    in_roles = {name for spec in specs for name in spec["argument_specs"]["main"]["options"]}
    sources = [*ROOT.glob("playbooks/**/*.yml"), *ROOT.glob("plugins/plugin_utils/**/*.py")]
    text = "".join(path.read_text() for path in sources)
    with_defaults = set(
        re.findall(r"\b((?:safeupgrade|(?:kubeadm|k3s|rke2)_upgrade|patch_and_reboot)_\w+)\s+\| default", text)
    )
    read_by_steps = set(re.findall(r'\.(?:value|text|flag|number)\("((?:safeupgrade|patch_and_reboot)_\w+)"', text))
    hooks = {f"safeupgrade_{hook}" for hook in HOOKS}
    given_to_hooks = set(
        re.findall(r"`(\w+)`", (ROOT / "docs/production.md").read_text().split("| Value |")[1].split("\n\n")[0])
    )
    assert listed == in_roles | hooks | ((with_defaults | read_by_steps) - given_to_hooks)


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
