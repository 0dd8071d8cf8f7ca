"""Writes releases.json from the tags of a clone of kubespray. Run with `make releases`."""

import json
import sys
from pathlib import Path

from ansible.plugins.loader import init_plugin_loader

init_plugin_loader()

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import Version  # noqa: E402
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray import releases  # noqa: E402

clone = Path(sys.argv[1])
described = [releases.describe_tag(clone, tag) for tag in releases.tags_after(clone, Version(2, 23, 99))]
releases.DATA.write_text(json.dumps(list(releases.encoded(described)), indent=1) + "\n")
