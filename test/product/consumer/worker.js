// A caller's own worker.
const { NativeConnection, Worker } = require('@temporalio/worker');

async function main() {
  const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  const workflowBundle = { codePath: 'workflow-bundle.js' };
  await (await Worker.create({ connection, taskQueue: process.env.TEMPORAL_TASK_QUEUE, workflowBundle })).run();
}

main();
