const { NativeConnection, Worker } = require('@temporalio/worker');

async function main() {
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
    taskQueue: 'bare',
    workflowsPath: require.resolve('./workflow'),
    activities: { nothing: async () => undefined },
  });
  await worker.run();
}

void main();
