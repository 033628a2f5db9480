apiVersion: v1
kind: Namespace
metadata:
  name: rackhand
  labels:
    pod-security.kubernetes.io/enforce: restricted
