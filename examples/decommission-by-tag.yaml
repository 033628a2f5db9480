# yaml-language-server: $schema=../dist/schemas/job.json
# Deletes every server of a finished project, with its volumes, once a second person has approved.
workflow: runFleet
input:
  select: { cloud: sandbox, kind: server, tags: [project=apollo], max: 10 }
  each:
    workflow: terminateServer
    input: { deleteVolumes: true }
  requireApproval: true
  reason: Project Apollo has ended
