# yaml-language-server: $schema=../dist/schemas/job.json
# Reboots the web servers: one first as a canary, then two at a time, zone by zone.
workflow: runFleet
input:
  select: { cloud: sandbox, kind: server, tags: [role=web] }
  each:
    workflow: setPower
    input: { power: reboot }
  groupBy: zone
  concurrentGroups: 1
  concurrencyPerGroup: 2
  canary: 1
  reason: Kernel update
