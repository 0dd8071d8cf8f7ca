---
# These hosts are the machine that runs the tests, and have no etcd to back up.
safeupgrade_datastore_snapshot: false
