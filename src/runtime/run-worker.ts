import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import type { Client } from '@temporalio/client';
import type { Logger } from '@temporalio/common';
import { GracefulShutdownPeriodExpiredError, NativeConnection, type Worker } from '@temporalio/worker';
import type { Environment } from '../config/environment';
import { ConfigError } from '../config/errors';
import { SECOND } from '../contract/duration';
import { messageOf } from '../contract/text';
import { cloudsFrom, createWorker, watchSettings } from './create-worker';
import { type Health, serveHealth } from './health';
import { keepPatrol } from './keep-patrol';
import { listenAddress } from './listen-address';
import { createLogger, logLevel } from './logger';
import { keepPolicyGauge } from './policy-gauge';
import { refuseSandboxQueue } from './sandbox-queue';
import { aborted } from './stop-signal';
import { installRuntime } from './telemetry';
import { clientFor, reach } from './temporal-client';
import { type TemporalSettings, temporalSettings } from './temporal-settings';

/** Orchestrators commonly kill after 30 s. A drain can hang if Temporal is gone too. */
const DRAIN_LIMIT_MS = 28 * SECOND;
const COMPLAINT_GAP_MS = 30 * SECOND;

/** The whole life of a worker process. Resolves to its exit code. */
export async function runWorker(env: Environment, stop: AbortSignal): Promise<number> {
  // On a large machine V8 lets garbage grow to three times the live heap, and every poll of a long wait leaves some.
  setFlagsFromString('--heap-growing-percent=20');
  // For the workflow thread, which is yet to start. Its young generation would grow to 32 MiB and stay there.
  setFlagsFromString('--max-semi-space-size=4');
  let logger = createLogger('INFO');
  const report = (error: unknown): number => {
    logger.error(messageOf(error), error instanceof ConfigError ? {} : { error });
    return 1;
  };
  // Node's own report would not mask secrets.
  process.on('uncaughtException', (error) => process.exit(report(error)));
  try {
    logger = createLogger(logLevel(env));
    await serve(env, logger, stop);
    return 0;
  } catch (error) {
    return report(error);
  }
}

async function serve(env: Environment, logger: Logger, stop: AbortSignal): Promise<void> {
  const settings = temporalSettings(env);
  const { namespace, taskQueue, dataConverter } = settings;
  const healthAddress = listenAddress(env, 'RACKHAND_HEALTH_ADDRESS');
  const metricsAddress = listenAddress(env, 'RACKHAND_METRICS_ADDRESS');
  await installRuntime(logger, logLevel(env), metricsAddress);
  const clouds = cloudsFrom(env);
  const client = clientFor(settings);
  let isPolling = false;
  const health = async (): Promise<Health> => {
    if (stop.aborted) return 'stopping';
    if (!isPolling) return 'starting';
    const answer = client.withDeadline(Date.now() + 3 * SECOND, () => client.workflowService.getSystemInfo({}));
    return (await answer.catch(() => undefined)) ? 'ok' : 'temporal-unreachable';
  };
  if (healthAddress) await serveHealth(healthAddress, health);

  const { address } = settings.connection;
  // A missing or emptied rackhand.yaml is valid, so say how much it protects.
  const protectedCount = clouds.protections.count('protected');
  logger.info('Starting', { address, namespace, taskQueue, clouds: clouds.names(), protectedCount });
  for (const problem of clouds.problems()) logger.warn(problem);
  if (clouds.names().length === 0) logger.warn('No cloud is configured, so every workflow will be refused');
  watchSettings(clouds, logger);

  const start = async (): Promise<Worker> => {
    refuseSandboxQueue(await waitForTemporal(client, settings, logger), taskQueue, env);
    const connection = await NativeConnection.connect(settings.connection);
    return createWorker({ connection, namespace, taskQueue, dataConverter, clouds });
  };
  const worker = await Promise.race([start(), aborted(stop)]);
  if (!worker) return;
  const running = worker.run();
  isPolling = true;
  keepPatrol(client, clouds, taskQueue, logger, stop);
  if (metricsAddress) void keepPolicyGauge(client, clouds, stop);
  process.send?.('polling');
  await Promise.race([running, aborted(stop)]);
  await drain(worker, running, logger);
}

async function waitForTemporal(client: Client, settings: TemporalSettings, logger: Logger): ReturnType<typeof reach> {
  for (let complainedAt = -Infinity; ; await sleep(SECOND / 2)) {
    try {
      return await reach(client, settings);
    } catch (error) {
      if (error instanceof ConfigError) throw error;
      if (performance.now() - complainedAt < COMPLAINT_GAP_MS) continue;
      complainedAt = performance.now();
      logger.warn(`${messageOf(error)} Waiting for it.`);
    }
  }
}

async function drain(worker: Worker, running: Promise<void>, logger: Logger): Promise<void> {
  if (worker.getState() === 'RUNNING') worker.shutdown();
  try {
    if (await Promise.race([running.then(() => true), sleep(DRAIN_LIMIT_MS, false)])) return;
  } catch (error) {
    if (!(error instanceof GracefulShutdownPeriodExpiredError)) throw error;
  }
  logger.warn('Stopping with work in flight; another worker will look at its outcome');
}
