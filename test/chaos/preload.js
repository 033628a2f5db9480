// Preloaded into each worker, so that the sandbox's journal says which try of which activity sent a request.
const childProcess = require('node:child_process');
const { subscribe } = require('node:diagnostics_channel');
const { isMainThread } = require('node:worker_threads');
const { asyncLocalStorage } = require('@temporalio/activity');

function sender() {
  const info = asyncLocalStorage.getStore()?.info;
  return info && `${info.workflowExecution.runId} ${info.activityId} ${info.attempt}`;
}

subscribe('undici:request:create', ({ request: { headers } }) => {
  const index = headers.indexOf('user-agent');
  if (sender() && index >= 0) headers[index + 1] = sender();
});

// Commands and checks pass this on.
const { spawn } = childProcess;
childProcess.spawn = (program, args, options) =>
  spawn(program, args, { ...options, env: { ...options?.env, SENDER: sender() } });

const maxCachedWorkflows = Number(process.env.CHAOS_CACHED_WORKFLOWS);
if (maxCachedWorkflows && isMainThread) {
  const { Worker } = require('@temporalio/worker');
  const create = Worker.create.bind(Worker);
  Worker.create = (options) =>
    create({ ...options, maxCachedWorkflows, maxConcurrentWorkflowTaskExecutions: maxCachedWorkflows });
}
