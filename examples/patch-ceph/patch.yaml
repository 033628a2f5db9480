# yaml-language-server: $schema=../../dist/schemas/job.json
# Empties each hypervisor that needs patching, and patches it while Ceph can spare it.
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
