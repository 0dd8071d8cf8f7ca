---
major_changes:
  - A roll has hooks, a maintenance window, soak times, a check of Prometheus, silences in Alertmanager, and a record.
    The playbook ``pause`` asks it to pause.
minor_changes:
  - Each wave says which of how many it is and the time left, and AWX gets the summary as an artifact.
  - A plan for a nearly full cluster takes seconds, and shows progress if it takes long.
  - A roll makes fewer requests and prints less, and its writes for each node do not grow with the cluster.
  - Messages say PDB where they said budget. The codes of findings are unchanged.
bugfixes:
  - A resumed roll does not overwrite the first plan's report.
