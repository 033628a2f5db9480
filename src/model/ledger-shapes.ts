import { type Check, isName, isRunId, isText, oneOf, optional, shape } from './shapes';

export const isRun: Check = shape({
  workflowId: isName,
  runId: isRunId,
  workflow: isName,
  requestedBy: optional(isText),
});

export const isMachine: Check = shape({
  cloud: isName,
  kind: oneOf('server', 'host'),
  id: isName,
  name: optional(isText),
});
