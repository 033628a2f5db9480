// A user's own worker, for hooks of the type `workflow`.
const { NativeConnection, Worker } = require('@temporalio/worker');

async function main() {
  const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace, TEMPORAL_TASK_QUEUE: taskQueue } = process.env;
  const connection = await NativeConnection.connect({ address });
  const workflowsPath = require.resolve('./workflows.js');
  await (await Worker.create({ connection, namespace, taskQueue, workflowsPath })).run();
}

main();
