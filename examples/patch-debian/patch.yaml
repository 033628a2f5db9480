# yaml-language-server: $schema=../../dist/schemas/job.json
# Patches the hosts that need it, one at a time, and reboots those that then ask for it.
# The policy in rackhand.yaml says what is done before and after each.
workflow: runFleet
input:
  select: { cloud: site, kind: host, name: '*' }
  each:
    workflow: maintainMachine
    input:
      onlyIf: needs-patching
      run: [upgrade]
      rebootIf: needs-reboot
  concurrency: 1
  reason: Monthly patch round
