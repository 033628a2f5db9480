# yaml-language-server: $schema=../../dist/schemas/job.json
# Patches the inventory's group `web` with a playbook, one host at a time, and reboots those that then ask for it.
workflow: runFleet
input:
  select: { cloud: site, kind: host, tags: [web] }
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
