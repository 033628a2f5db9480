# All that the hook `kubernetes` needs. It cannot delete a pod, only ask for its eviction.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rackhand-drain
rules:
  # Leave out `delete` if the hook never runs around a deletion or a wipe.
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, patch, delete] }
  - { apiGroups: [''], resources: [pods], verbs: [list] }
  - { apiGroups: [''], resources: [pods/eviction], verbs: [create] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
  # To wait for the volumes of evicted pods, and not for those of pods that stay.
  - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list] }
  - { apiGroups: [''], resources: [persistentvolumeclaims], verbs: [get] }
  # To wait no longer for the pod of a DaemonSet that has been deleted.
  - { apiGroups: [apps], resources: [daemonsets], verbs: [get] }
  # To refuse a deletion or a wipe that would lose a local volume.
  - { apiGroups: [''], resources: [persistentvolumes], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rackhand-drain
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackhand-drain }
subjects:
  - { kind: ServiceAccount, name: rackhand, namespace: rackhand }
