# yaml-language-server: $schema=../dist/schemas/job.json
# Moves the servers off each hypervisor, reboots it, and enables it again: one zone after another, one host at a time.
# The plan shows each host's servers, and refuses a host that has one which cannot move.
# Each Ironic node names its availability zone in `extra`, as in `zone: zone-a`.
# `undercloud` is the Ironic that has the hosts. `production` is the Nova that they serve, with an administrator's rights.
workflow: runFleet
input:
  select: { cloud: undercloud, kind: host, name: 'compute-*', max: 40 }
  each:
    workflow: setPower
    input:
      power: reboot
      hooks: [{ type: hypervisor, cloud: production, timeout: 2 hours }]
  groupBy: tag:zone
  concurrentGroups: 1
  concurrencyPerGroup: 1
  reason: Firmware update
