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
  chat: { urlEnv: CHAT_URL }
  pager: { urlFile: pager-url, secretFile: pager-secret }

notify:
  - { webhook: pager, on: [failed, halted, abandoned] }
  - { webhook: chat, on: [awaiting-approval, holding] }
  - { webhook: tickets, on: [failed] }
