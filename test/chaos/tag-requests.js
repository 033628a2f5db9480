// Preloaded into each worker, so that the sandbox's journal says which try of which activity sent a request.
const { asyncLocalStorage } = require('@temporalio/activity');
const { subscribe } = require('node:diagnostics_channel');

subscribe('undici:request:create', ({ request: { headers } }) => {
  const info = asyncLocalStorage.getStore()?.info;
  const index = headers.indexOf('user-agent');
  if (info && index >= 0) headers[index + 1] = `${info.workflowExecution.runId} ${info.activityId} ${info.attempt}`;
});
