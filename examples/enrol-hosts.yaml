# yaml-language-server: $schema=../dist/schemas/job.json
# Registers two new hosts, and reads their hardware. Operations on one host run in the order given.
workflow: runFleet
input:
  operations:
    - workflow: registerHost
      input:
        cloud: sandbox
        name: rack2-u1
        resourceClass: baremetal
        bmc: { driver: redfish, address: 'https://rack2-u1.bmc.example', credentialsSecret: sandbox }
    - workflow: inspectHost
      input: { cloud: sandbox, hostId: rack2-u1 }
    - workflow: registerHost
      input:
        cloud: sandbox
        name: rack2-u2
        resourceClass: baremetal
        bmc: { driver: redfish, address: 'https://rack2-u2.bmc.example', credentialsSecret: sandbox }
    - workflow: inspectHost
      input: { cloud: sandbox, hostId: rack2-u2 }
  reason: Rack 2 was delivered
