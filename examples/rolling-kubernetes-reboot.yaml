# yaml-language-server: $schema=../dist/schemas/job.json
# Drains, reboots and uncordons each Kubernetes worker, zone by zone, and stops if one does not come back.
# The plan shows each Node with its pods, and refuses one that cannot be drained.
# `production` is a cloud that Rackhand's worker knows, and a context of its kubeconfig.
workflow: runFleet
input:
  select: { cloud: production, kind: server, tags: [role=worker], max: 60 }
  each:
    workflow: setPower
    input:
      power: reboot
      hooks: [{ type: kubernetes, context: production }]
  groupBy: zone
  concurrentGroups: 1
  concurrencyPerGroup: 2
  canary: 1
  # maintenanceWindow: { days: [tue, wed], from: '02:00', to: '05:00', timeZone: Europe/Paris }
  reason: Kernel update
