# yaml-language-server: $schema=../../dist/schemas/job.json
# Patches the inventory's group `web` with a playbook, one host at a time, and reboots those that then ask for it.
# The policy in rackhand.yaml says what is done before and after each.
workflow: runFleet
input:
  select: { cloud: site, kind: host, tags: [web] }
  each:
    workflow: maintainMachine
    input:
      onlyIf: needs-patching
      run: [upgrade]
      rebootIf: needs-reboot
  concurrency: 1
  reason: Monthly patch round
