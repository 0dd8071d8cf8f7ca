"""All that release 0.1.0 offered is still offered."""

from importlib import import_module
from pathlib import Path

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.codes import ALLOWABLE_CODES, CODES
from tests.support import ROOT, operation

RELEASED = yaml.safe_load((Path(__file__).parent / "release_0_1_0/interface.yaml").read_text())


def assert_offered(released, current):
    for name, was in released.items():
        now = current[name]
        for key in ("type", "elements", "required"):
            assert now.get(key) == was.get(key), name
        for key in ("choices", "aliases"):
            assert set(now.get(key, ())) >= set(was.get(key, ())), name
        # That default is now applied last, so that K8S_AUTH_REQUEST_TIMEOUT can come before it.
        if name != "request_timeout":
            assert now.get("default") == was.get("default"), name
        assert_offered(was.get("options", {}), now.get("options", {}))
    assert [name for name, now in current.items() if now.get("required") and name not in released] == []


@pytest.mark.parametrize(("name", "released"), RELEASED["modules"].items())
def test_modules(name, released):
    module = import_module(f"ansible_collections.safeupgrade.k8s.plugins.modules.{name}")
    if released["connects"]:
        assert_offered(RELEASED["connection_options"] | released["options"], operation(name).options)
        assert name in yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["k8s"]
    else:
        assert_offered(released["options"], yaml.safe_load(module.DOCUMENTATION)["options"])
    assert set(yaml.safe_load(module.RETURN)) >= set(released["returns"])


@pytest.mark.parametrize(("name", "released"), RELEASED["roles"].items())
def test_roles(name, released):
    specs = yaml.safe_load((ROOT / f"roles/{name}/meta/argument_specs.yml").read_text())
    assert_offered(released, specs["argument_specs"]["main"]["options"])
    assert set(yaml.safe_load((ROOT / f"roles/{name}/defaults/main.yml").read_text())) >= set(released)


def test_every_variable_is_still_read():
    places = ("playbooks/**/*.yml", "roles/*/tasks/*.yml", "roles/*/defaults/*.yml", "plugins/plugin_utils/**/*.py")
    source = "".join(path.read_text() for place in places for path in ROOT.glob(place))
    assert [name for name in RELEASED["other_variables"] if name not in source] == []


def test_playbooks_and_finding_codes():
    assert [name for name in RELEASED["playbooks"] if not (ROOT / "playbooks" / name).is_file()] == []
    assert set(RELEASED["finding_codes"]) <= set(CODES)
    assert set(RELEASED["allowable_codes"]) <= ALLOWABLE_CODES
