---
minor_changes:
  - safe_drain - a MetalLB speaker older than 0.14, which ignores the label that excludes a node from load balancers, gets
    the warning ``requests_at_risk``.
  - safe_drain - the forecast knows the declared node feature ``VolumeBindMountOptions``.
bugfixes:
  - safe_drain - a hand-over that only saves requests no longer empties a zone under a topology spread constraint, and is not
    made where evictions take fewer rounds. The pod leaves its Services first, and is evicted after the traffic delay. As
    with ``kubectl drain``, a replacement that a hard spread allows nowhere else now stays Pending until its node is back.
  - safe_drain - a Service that selects only a workload's leader no longer makes the drain time out.
  - safe_drain - the undo of an interrupted drain takes a pod out of its Services, and waits the traffic delay, before it
    evicts the pod.
  - safe_drain - only the ``preStop`` hook of the container that has the Service's port counts, and a sidecar's does not.
  - "safe_drain - no pod is withdrawn under Cilium, as an Istio gateway, behind a Service with
    ``externalTrafficPolicy: Local``, or behind a Service that a policy refers to. Each of those could lose more requests
    than an eviction, and now gets the finding ``requests_at_risk``."
  - safe_drain - a claim elsewhere in a pod no longer makes each of its emptyDir volumes scratch, so a volume such as
    ``/app/media`` now gets the blocker ``emptydir_data``.
  - safe_drain - a volume that no container mounts no longer prevents a hand-over.
  - safe_drain - a pod that outlasts the timeout within its grace period is no longer blamed on a finalizer or the kubelet.
  - safe_drain - a Job that is evicted after ``wait_for_jobs`` has run out gets the finding ``job_interrupted``.
