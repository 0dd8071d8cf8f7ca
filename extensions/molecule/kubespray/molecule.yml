---
# Several batches, through the overlay, with an inventory that lacks the k8s_cluster group.
scenario:
  name: kubespray
