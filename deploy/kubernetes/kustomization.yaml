# Two Rackhand workers, for a Temporal that you already have. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackhand
resources:
  - namespace.yaml
  - worker.yaml
  - rbac.yaml # only for the hook `kubernetes` with the context `in-cluster`
images:
  - { name: rackhand, newName: registry.example/rackhand, newTag: 0.3.0 } # where you pushed it
configMapGenerator:
  - name: rackhand-environment
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal:7233
      - TEMPORAL_NAMESPACE=default
  - name: rackhand-config
    files: [rackhand.yaml]
