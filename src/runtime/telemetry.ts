import { createServer } from 'node:net';
import type { Logger, LogLevel } from '@temporalio/common';
import { Runtime } from '@temporalio/worker';
import { HOUR, MINUTE, SECOND } from '../contract/duration';
import { hostAndPort, listen, type ListenAddress } from './listen-address';

const seconds = (...amounts: number[]): number[] => amounts.map((amount) => amount * SECOND);
const minutes = (...amounts: number[]): number[] => amounts.map((amount) => amount * MINUTE);

const histogramBucketOverrides = {
  rackhand_provider_latency_ms: [10, 25, 50, 100, 250, 500, ...seconds(1, 2.5, 5, 10, 30, 60)],
  rackhand_lock_wait_ms: [100, 500, ...seconds(1, 5, 15), ...minutes(1, 5, 15, 60), 4 * HOUR, 24 * HOUR],
  rackhand_downtime_ms: [...seconds(1, 5, 15, 30), ...minutes(1, 2, 5, 10, 30, 60)],
};

/** Sends the logs of the SDK and its core to our logger, and serves their metrics and ours if asked to. */
export async function installRuntime(logger: Logger, level: LogLevel, metrics?: ListenAddress): Promise<void> {
  if (metrics) await checkFree(metrics);
  const runtime = Runtime.install({
    logger,
    shutdownSignals: [],
    telemetryOptions: {
      logging: { forward: {}, filter: { core: level === 'TRACE' ? 'DEBUG' : 'WARN', other: 'ERROR' } },
      metrics: metrics && {
        prometheus: { bindAddress: hostAndPort(metrics), countersTotalSuffix: true, histogramBucketOverrides },
      },
    },
  });
  // The SDK would hold each line back to sort it among core's, and a crash must not cost an audit line.
  Object.assign(runtime, { logger });
}

/** The exporter's own complaint names neither the setting nor the address. */
async function checkFree(address: ListenAddress): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await listen(server, address);
  await new Promise((resolve) => server.close(resolve));
}
