---
minor_changes:
  - >-
    ``safeupgrade_notify`` reaches Discord, Teams Workflows, Google Chat and ntfy, which it knows by their addresses.
    An item's ``format`` names the kind where the address does not. A flow at an address of Azure Logic Apps or Power
    Automate needs ``format: json`` if it reads the fields of the summary.
