// A user's own worker, for hooks of the type `workflow`.
const { NativeConnection, Worker } = require('@temporalio/worker');

async function main() {
  const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  const workflowsPath = require.resolve('./workflows.js');
  await (await Worker.create({ connection, taskQueue: process.env.TEMPORAL_TASK_QUEUE, workflowsPath })).run();
}

main();
