"""The nightly jobs fit the schemas of GitHub and GitLab. tests/integration/test_recipes.py runs their commands."""

import subprocess
import sys

import pytest
import yaml

from tests.support import ROOT

JOBS = ROOT / "examples/nightly"
SCHEMAS = {"github.yml": "vendor.github-workflows", "gitlab.yml": "vendor.gitlab-ci"}


def lint(path):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", SCHEMAS[path.name], path]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_job_fits_its_schema_and_a_misspelt_key_would_not(name, tmp_path):
    linted = lint(JOBS / name)
    assert linted.returncode == 0, linted.stdout + linted.stderr
    (tmp_path / name).write_text((JOBS / name).read_text().replace("timeout", "timeuot"))
    misspelt = lint(tmp_path / name)
    assert misspelt.returncode == 1
    assert "Schema validation errors" in misspelt.stdout


def test_github_gives_the_secret_to_one_step_and_keeps_the_plan_after_a_failure():
    steps = yaml.safe_load((JOBS / "github.yml").read_text())["jobs"]["plan"]["steps"]
    assert [step["name"] for step in steps if "secrets." in str(step)] == ["Plan"]
    assert [step["run"] for step in steps if "${{" in step.get("run", "")] == [], "GitHub prints a step's script"
    assert steps[-1]["if"] == "${{ !cancelled() }}"
    assert steps[-1]["with"]["path"].split() == ["plan.html", "plan.json"]


def test_gitlab_keeps_the_plan_after_a_failure():
    artifacts = yaml.safe_load((JOBS / "gitlab.yml").read_text())["could-we-upgrade"]["artifacts"]
    assert artifacts["when"] == "always"
    assert artifacts["paths"] == ["plan.html", "plan.json"]
