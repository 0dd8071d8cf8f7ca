# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The controls, in the order in which they are asked."""

from .control import Control
from .kured import Kured
from .metrics import Metrics
from .notify import Notify
from .record import Record
from .silences import Silences
from .window import Window

# At the end, the record and the notification come before all that needs the cluster, which may be gone.
CONTROLS: list[type[Control]] = [Record, Notify, Window, Kured, Metrics, Silences]
