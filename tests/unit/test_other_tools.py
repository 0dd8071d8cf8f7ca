"""The plan names the programs that reboot nodes on their own schedule."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan import other_tools
from tests.lab import manifests as m
from tests.support import finding

from .scenes import on_snapshot
from .test_foreseen_harm import with_image


@pytest.mark.parametrize(
    ("image", "severity", "text"),
    [("kured", "info", "A roll holds its lock"), ("rebooter", "warning", "does not know of this roll")],
)
def test_only_a_program_whose_lock_is_not_held_is_a_warning(tmp_path, monkeypatch, image, severity, text):
    monkeypatch.setattr(other_tools, "REBOOTING_IMAGES", (*other_tools.REBOOTING_IMAGES, "rebooter"))
    daemon = with_image(m.daemon_set("reboots"), f"lab.invalid/{image}:1.0", "w1", "w2")
    found = finding(on_snapshot(tmp_path, "upgrade_plan", "w1", "w2", daemon), "other_reboots")
    assert found["severity"] == severity
    assert text in found["message"]
