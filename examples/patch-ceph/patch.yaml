# yaml-language-server: $schema=../../dist/schemas/job.json
# Empties each hypervisor that needs patching, and patches it while Ceph can spare it.
# Hooks run downwards before the work, and upwards after it.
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
        - { type: hypervisor, cloud: production, timeout: 2 hours }
        # Above noout, which is itself a warning. Someone else's flag holds the round up, and is not cleared.
        - { type: check, name: ceph-healthy, for: 30s, timeout: 2 hours }
        # If the host does not come back, Ceph must be free to copy its data elsewhere.
        - { type: command, before: noout, after: unset-noout, always: true }
        - { type: check, name: ceph-can-spare }
        - { type: check, name: scraped, when: after } # monitoring
        - { type: check, name: running, timeout: 10m }
  # ok-to-stop reserves nothing: two hosts may each pass, and not both be spared.
  concurrency: 1
  reason: Monthly patch round
