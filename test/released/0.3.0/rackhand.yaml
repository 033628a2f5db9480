version: 1
requestsPerSecond: 20

clouds:
  paris: { provider: openstack, cloud: sandbox, region: RegionOne, requestsPerSecond: 10 }
  amsterdam:
    provider: scaleway
    zone: nl-ams-1
    secretKeyEnv: AMSTERDAM_SECRET_KEY
  warsaw:
    provider: scaleway
    profile: warsaw
    secretKeyFile: scaleway-key
    projectId: 22222222-2222-4222-8222-222222222222
    apiUrl: https://warsaw.invalid
    insecure: true
  rack-room:
    provider: maas
    url: http://maas.invalid:5240/MAAS
    apiKeyEnv: RACK_ROOM_KEY
  basement:
    provider: maas
    url: https://basement.invalid:5443/MAAS
    apiKeyFile: maas-key
    caFile: maas-ca.pem
  metal-eu:
    provider: equinix-metal
    endpoint: https://metal.invalid
    tokenEnv: METAL_EU_TOKEN
  metal-us:
    provider: equinix-metal
    endpoint: https://metal-us.invalid
    projectId: 33333333-3333-4333-8333-333333333333
    tokenFile: metal-token
  sandbox:
    requestsPerSecond: 5
    sshHost: '{name}.prod.invalid'
  closet:
    provider: ssh
    hosts: [nas-1, { name: nas-2, tags: [storage], zone: attic }]
    reboot: sudo -n reboot
  office:
    provider: ssh
    inventory: inventory.ini

protected:
  - db-primary
  - fr-par-1/6f1c2b1e-8a53-4d0c-9f47-2f6d1f0a7c11
  - 'prod-*'
  - { name: 'ledger-?', zone: zone-a, tags: [keep] }
  - { ids: [abc123] }

protectedUnlessApproved:
  - staging-db
  - { tags: [env=prod] }

webhooks:
  tickets: { url: 'https://tickets.invalid/hook', secretEnv: TICKETS_SECRET }
  chat: { urlEnv: CHAT_URL, format: slack }
  pager: { urlFile: pager-url, secretFile: pager-secret }

notify:
  - { webhook: pager, on: [failed, halted, abandoned] }
  - { webhook: chat, on: [awaiting-approval, holding, needs-attention] }
  - { webhook: tickets, on: [failed] }

ssh: { config: ssh_config }

commands:
  upgrade:
    ssh: sudo -n apt-get -y upgrade
    env: { DEBIAN_FRONTEND: noninteractive }
    timeout: 45m
    repeatable: true
  noout: { exec: [ceph, osd, add-noout, '{name}'], passEnv: [CEPH_ARGS] }
  unset-noout: { exec: [ceph, osd, rm-noout, '{name}'] }
  configure: { ansible: site.yml, inventory: inventory.ini }

checks:
  needs-reboot: { ssh: test -e /run/reboot-required, env: { LANG: C }, timeout: 10s }
  answers: { exec: [ping, -c, 1, '{address}'], passEnv: [LANG] }
  scraped: { prometheus: 'https://prometheus.invalid', query: 'up{instance="{name}"}', tokenEnv: MONITORING_TOKEN }
  quorate: { prometheus: 'https://prometheus.invalid', query: min(ceph_mon_quorum_status), tokenFile: monitoring-token }

alertmanagers:
  main: { url: 'https://alertmanager.invalid', tokenEnv: MONITORING_TOKEN }
  storage:
    url: https://storage-alerts.invalid
    tokenFile: monitoring-token
    matchers: [{ name: host, value: '{name}.*', isRegex: true }, { name: team, value: storage }]

policies:
  workers:
    select: { cloud: sandbox, kind: server, name: 'k8s-*', tags: [env=prod] }
    groupBy: zone
    maxUnavailable: 10%
    maxUnavailableGroups: 1
    hooks:
      - { type: alertmanager, name: main }
      - type: kubernetes
        context: prod
        evictUnmanagedPods: true
        deleteEmptyDirData: true
        deleteLocalData: false
        leaveTolerantPods: true
        timeout: 1h
      - { type: check, name: scraped, when: after, for: 2m }
  hypervisors:
    select: { cloud: rack-room, kind: host, zone: zone-a }
    groupBy: 'tag:rack'
    maxUnavailable: 2
    hooks:
      - { type: webhook, name: tickets }
      - { type: workflow, taskQueue: own, before: announce, after: conclude }
      - { type: hypervisor, cloud: paris }
  storage:
    select: { cloud: closet, kind: host, ids: [nas-1, nas-2] }
    hooks: [{ type: command, before: noout, after: unset-noout, always: true }]
