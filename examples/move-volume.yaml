# yaml-language-server: $schema=../dist/schemas/job.json
# Moves a volume from whichever server has it to db-2. If the attach fails, the volume goes back.
workflow: moveVolume
input:
  cloud: sandbox
  volumeId: 00000000-0000-4000-8000-000000000211
  toServerId: 00000000-0000-4000-8000-000000000112
  expect: { name: db-data }
  reason: Fail over to db-2
