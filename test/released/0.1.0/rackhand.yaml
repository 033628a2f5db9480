version: 1
requestsPerSecond: 20

clouds:
  paris: { provider: openstack, cloud: sandbox, region: RegionOne, requestsPerSecond: 10 }
  amsterdam:
    provider: scaleway
    zone: nl-ams-1
    secretKeyEnv: AMSTERDAM_SECRET_KEY
  rack-room:
    provider: maas
    url: http://maas.invalid:5240/MAAS
    apiKeyEnv: RACK_ROOM_KEY
  metal-eu:
    provider: equinix-metal
    endpoint: https://metal.invalid
    tokenEnv: METAL_EU_TOKEN
  sandbox:
    requestsPerSecond: 5

protected:
  - db-primary
  - fr-par-1/6f1c2b1e-8a53-4d0c-9f47-2f6d1f0a7c11
