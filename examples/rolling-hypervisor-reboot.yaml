# yaml-language-server: $schema=../dist/schemas/job.json
# Moves the servers off each hypervisor, reboots it, and enables it again, one at a time.
# `undercloud` is the Ironic that has the hosts. `production` is the Nova that they serve, with an administrator's rights.
workflow: runFleet
input:
  select: { cloud: undercloud, kind: host, name: 'compute-*', max: 40 }
  each:
    workflow: setPower
    input:
      power: reboot
      hooks: [{ type: hypervisor, cloud: production, timeout: 2 hours }]
  concurrency: 1
  reason: Firmware update
