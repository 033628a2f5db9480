import type { DataConverter, Logger } from '@temporalio/common';
import { type NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createActivities } from '../activities';
import { vetPolicies } from '../activities/census/policies';
import type { Environment } from '../config/environment';
import { SECOND } from '../contract/duration';
import type { CallRecord } from '../providers/http/client';
import { Clouds } from '../providers/registry';
import { auditSinks } from './audit-sinks';
import { WORKFLOW_BUNDLE } from './paths';

const CHECK_GAP_MS = 5 * SECOND;
const CHECKS_PER_REMINDER = 12;

export interface WorkerSettings {
  connection: NativeConnection;
  namespace: string;
  taskQueue: string;
  dataConverter?: DataConverter;
  clouds: Clouds;
}

export function createWorker({ clouds, ...settings }: WorkerSettings): Promise<Worker> {
  return Worker.create({
    ...settings,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities: createActivities(clouds),
    sinks: auditSinks(settings.connection, settings.namespace),
    // A wait holds a slot and costs next to nothing. The rate limiter is the limit, so waits never starve writes.
    maxConcurrentActivityTaskExecutions: 50_000,
    maxConcurrentLocalActivityExecutions: 1000,
    // By default this grows with the heap's limit, and idle workflows fill it. One that was dropped replays on waking.
    maxCachedWorkflows: 300,
    // Activities choose their own heartbeat pace, and cancellation reaches them no faster.
    maxHeartbeatThrottleInterval: '500ms',
    // How long a dead worker's workflows wait before another takes them.
    stickyQueueScheduleToStartTimeout: '2s',
    // Waits move to another worker at once. Writes ignore that, and get this long to hear their answer.
    shutdownGraceTime: 0,
    shutdownForceTime: '25s',
  });
}

/** The clouds of this environment, reporting their calls to the runtime's metrics. */
export function cloudsFrom(env: Environment): Clouds {
  const meter = Runtime.instance().metricMeter;
  const calls = meter.createCounter('rackhand_provider_calls', undefined, 'Calls to providers, by HTTP status');
  const latency = meter.createHistogram('rackhand_provider_latency_ms', 'int', 'ms', 'How long provider calls take');
  const onCall = (cloud: string, { service, method, status, durationMs }: CallRecord): void => {
    calls.add(1, { cloud, service, method, status: String(status) });
    latency.record(Math.round(durationMs), { cloud, service, method });
  };
  const { logger } = Runtime.instance();
  return new Clouds(env, {
    vet: vetPolicies,
    onCall,
    onReload: (succeeded, message) => void logger[succeeded ? 'info' : 'error'](message),
  });
}

/** An idle worker, too, says that an edit is not in force, and goes on saying so until it is fixed. */
export function watchSettings(clouds: Clouds, logger: Logger): void {
  const gauge = Runtime.instance().metricMeter.createGauge(
    'rackhand_settings_unapplied',
    'int',
    undefined,
    'Changes to rackhand.yaml or to credentials that are not in force',
  );
  let checksWithProblems = 0;
  setInterval(() => {
    const problems = clouds.unappliedChanges();
    gauge.set(problems.length);
    checksWithProblems = problems.length > 0 ? checksWithProblems + 1 : 0;
    if (checksWithProblems % CHECKS_PER_REMINDER === 0) for (const problem of problems) logger.error(problem);
  }, CHECK_GAP_MS).unref();
}
