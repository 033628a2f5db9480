# yaml-language-server: $schema=../dist/schemas/job.json
# Deletes the volumes that CI left behind. More than 50 matches means that something is wrong, and nothing is deleted.
workflow: runFleet
input:
  select: { cloud: sandbox, kind: volume, name: 'ci-*', unattached: true, olderThan: 7 days, max: 50 }
  each: { workflow: deleteVolume }
  maxFailures: 5
  reason: Nightly sweep
