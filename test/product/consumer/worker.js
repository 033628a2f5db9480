// A caller's own worker, which bundles its workflows as it starts.
const { NativeConnection, Worker } = require('@temporalio/worker');

async function main() {
  const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  const workflowsPath = require.resolve('./parents.ts');
  await (await Worker.create({ connection, taskQueue: process.env.TEMPORAL_TASK_QUEUE, workflowsPath })).run();
}

main();
