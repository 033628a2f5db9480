import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection } from '@temporalio/worker';
import { cloudsFrom, createWorker } from './runtime/create-worker';

async function main(): Promise<void> {
  const { connectionOptions, namespace = 'default' } = loadClientConnectConfig();
  const connection = await NativeConnection.connect(connectionOptions);
  const taskQueue = process.env.TEMPORAL_TASK_QUEUE || 'rackhand';
  const worker = await createWorker({ connection, namespace, taskQueue, clouds: cloudsFrom(process.env) });
  await worker.run();
  await connection.close();
}

void main();
