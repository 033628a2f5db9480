# yaml-language-server: $schema=../../dist/schemas/job.json
# Patches the hosts that need it, one at a time, and reboots those that then ask for it.
workflow: runFleet
input:
  select: { cloud: site, kind: host, name: '*' }
  each:
    workflow: maintainMachine
    input:
      onlyIf: needs-patching
      run: [upgrade]
      rebootIf: needs-reboot
      hooks:
        - { type: alertmanager, name: main } # monitoring
        - { type: check, name: scraped, when: after } # monitoring
        - { type: check, name: running, timeout: 10m }
  concurrency: 1
  reason: Monthly patch round
