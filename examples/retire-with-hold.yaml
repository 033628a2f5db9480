# yaml-language-server: $schema=../dist/schemas/job.json
# Stops a server now, and deletes it in a week. Cancelling the workflow, or starting the server, spares it.
workflow: terminateServer
input:
  cloud: sandbox
  serverId: 00000000-0000-4000-8000-000000000131
  expect: { name: old-wiki }
  hold: 7 days
  keepVolumes: true
  reason: The wiki has moved
