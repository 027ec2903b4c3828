apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: a
    labels: {kubernetes.io/hostname: a, topology.kubernetes.io/zone: east, pool: spot}
  status:
    allocatable: &size {cpu: 8, memory: 16Gi, pods: 110}
- apiVersion: v1
  kind: Node
  metadata:
    name: b
    labels: {kubernetes.io/hostname: b, topology.kubernetes.io/zone: west, pool: steady}
  status:
    allocatable: *size
