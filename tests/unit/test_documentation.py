"""The documentation says what the code does."""

import re
from importlib import import_module

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.doc_fragments.common import ModuleDocFragment
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.codes import CODES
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
    assert set(re.findall(r"^\| `([a-z_]+)` \|", (ROOT / "docs/findings.md").read_text(), re.M)) == set(CODES)


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("roles/*/README.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_each_package_imports_only_those_before_it():
    order = ["_model", "_admission", "_scheduler", "_forecast", "_health", "_plan", "_kube", "_drain"]
    order += ["_report", "_operations", "_runtime"]
    for place, package in enumerate(order):
        sources = "".join(path.read_text() for path in (ROOT / "plugins/module_utils" / package).rglob("*.py"))
        assert set(re.findall(r"from \.\.+(_\w+)", sources)) <= set(order[:place]), package
