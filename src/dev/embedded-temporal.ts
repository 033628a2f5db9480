import { join } from 'node:path';
import { msToTs } from '@temporalio/common/lib/time';
import { DAY } from '../contract/duration';
import { messageOf } from '../contract/text';
import { registerAttributes } from '../runtime/search-attributes';
import { aborted, stopSignal } from '../runtime/stop-signal';
import { withClient } from '../runtime/temporal-client';
import { claim } from './claim';
import { isFree } from './ports';
import { startTemporal } from './temporal-server';

// The program that keeps the Temporal of `worker --embedded`. It is forked into a process group of its own, so that
// Ctrl-C leaves Temporal up while the worker drains. It stops Temporal when the worker is gone, even after kill -9.

/** The dev server's own is a day. */
const RETENTION_MS = 30 * DAY;

export interface Order {
  cli: string;
  folder: string;
  port: number;
  uiPort: number;
}

export type Reply = { address: string; uiUrl?: string; dbFile: string } | { problem: string };

async function keep({ cli, folder, port, uiPort }: Order, reply: (reply: Reply) => void): Promise<void> {
  const stop = stopSignal();
  process.umask(0o077);
  claim(folder, 'embedded');
  // On another port, `rackhand run` would give its job to whatever has this one.
  if (!(await isFree(port)))
    throw new Error(`Port ${port} is taken. Stop what listens there, or choose another --port.`);
  const dbFile = join(folder, 'embedded.db');
  const temporal = await startTemporal({ cli, port, uiPort, dbFile });
  try {
    const { address, uiUrl } = temporal;
    await withClient({ connection: { address }, namespace: 'default' }, async (client) => {
      const config = { workflowExecutionRetentionTtl: msToTs(RETENTION_MS) };
      await client.workflowService.updateNamespace({ namespace: 'default', config });
      await registerAttributes(client);
    });
    reply({ address, uiUrl, dbFile });
    if (process.connected) await Promise.race([temporal.exited, aborted(stop)]);
  } finally {
    await temporal.stop();
  }
}

// With a callback, a send to a worker that is gone throws nothing.
void keep(JSON.parse(process.argv[2] ?? '') as Order, (reply) => process.send?.(reply, () => undefined)).then(
  () => process.exit(),
  (error: unknown) => process.send?.({ problem: messageOf(error) } satisfies Reply, () => process.exit(1)),
);
