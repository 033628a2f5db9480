// The commands that make a job and hand it to the runner.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Environment } from '../config/environment';
import { SECOND } from '../contract/duration';
import { aborted, stopSignal, unlessAborted } from '../runtime/stop-signal';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { continuationOf } from '../sdk/continue';
import { RackhandError } from '../sdk/error';
import type { Job } from '../sdk/job';
import { askWorker } from '../sdk/list';
import { type PowerInput, powerInput, withIds } from '../sdk/names';
import { exitCodes } from './exit-codes';
import { readJob, readJobFromStdin } from './job-file';
import { setAsideLines } from './left-text';
import { stillUnfinished } from './ls-mended';
import { askOnTerminal, loginName, requireTerminal } from './person';
import { endedUnplanned, Runner, type RunOptions, type Start } from './runner';
import { harmless, print } from './terminal';
import { describeExisting, requireWorkers } from './workflow-reads';

/** After Ctrl-C, time to withdraw a fleet. */
const STOP_GRACE_MS = 5 * SECOND;

/** Whatever a command needs Temporal for before it has a job. Without one, there is nothing to run. */
type Prepare = (client: Client, taskQueue: string) => Promise<Prepared | undefined>;

interface Prepared extends Start {
  job: Job;
  taskQueue?: string;
}

/** `file` is `-` for standard input. */
export async function run(env: Environment, file: string, options: RunOptions): Promise<number> {
  const given = file === '-' ? await readJobFromStdin() : readJob(file);
  const dryRun = options.dryRun || given.input.dryRun;
  if (file === '-' && !dryRun && !options.yes) askOnTerminal();
  return planAndRun(env, { ...options, dryRun }, async (client, taskQueue) => {
    await requireWorkers(client, [taskQueue, ...memberQueuesOf(given)]);
    const { job, named } = await withIds(given, (request, queue) =>
      askWorker(client, queue?.trim() ?? taskQueue, request),
    );
    print(...named.map(({ kind, name, id }) => harmless(`The ${kind} ${name} is ${id}.`)), ...(named[0] ? [''] : []));
    return { job };
  });
}

export function power(env: Environment, input: PowerInput, options: RunOptions): Promise<number> {
  return planAndRun(env, options, async (client, taskQueue) => {
    await requireWorkers(client, [taskQueue]);
    return {
      job: { workflow: 'setPower', input: await powerInput(input, (request) => askWorker(client, taskQueue, request)) },
    };
  });
}

export function continueFleet(env: Environment, fleetId: string, options: RunOptions): Promise<number> {
  return planAndRun(env, options, async (client) => {
    const { type } = await describeExisting(client, fleetId);
    if (type !== 'runFleet') throw new Error(`${fleetId} is a ${type}, and only a fleet can continue.`);
    const { of, input, workflowId, taskQueue, notes, ...rest } = await continuationOf(client, fleetId);
    const setAside = await stillUnfinished(client, rest.setAside);
    print(...(of === fleetId ? [] : [harmless(`It was last continued by ${of}.`)]), ...setAsideLines(setAside));
    if (!input) return undefined;
    const job = { workflow: 'runFleet', input } as const;
    await requireWorkers(client, memberQueuesOf(job));
    return { job, taskQueue, workflowId: options.dryRun ? undefined : workflowId, notes, setAside };
  });
}

function planAndRun(env: Environment, options: RunOptions, prepare: Prepare): Promise<number> {
  if (!options.dryRun && !options.yes) requireTerminal('Add --dry-run to read the plan, or --yes to run it unasked.');
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => {
    const stop = stopSignal();
    try {
      const prepared = await unlessAborted(stop, prepare(client, settings.taskQueue)).catch((error: unknown) => {
        if (!(error instanceof RackhandError)) throw error;
        return endedUnplanned({ event: 'failed', type: error.type, message: error.message });
      });
      if (typeof prepared === 'number') return prepared;
      if (!prepared) return nothingLeft();
      const { job, taskQueue = settings.taskQueue, workflowId, notes, setAside } = prepared;
      const runner = new Runner(client, taskQueue, stop, { ...options, workflowId, notes, setAside });
      const requestedBy = job.input.requestedBy?.trim() || loginName();
      const work =
        job.workflow === 'runFleet'
          ? runner.fleet({ ...job.input, requestedBy })
          : runner.operation(job.workflow, { ...job.input, requestedBy });
      // Temporal may be frozen, and then no call returns.
      const impatience = aborted(stop)
        .then(() => sleep(STOP_GRACE_MS))
        .then(() => runner.giveUp());
      return await Promise.race([work, impatience]);
    } catch (error) {
      if (error !== stop.reason) throw error;
      print('Interrupted. Nothing was changed.');
      return exitCodes.interrupted;
    }
  });
}

function nothingLeft(): number {
  print('Nothing is left that can be continued.');
  return exitCodes.failed;
}

function memberQueuesOf(job: Job): string[] {
  if (job.workflow !== 'runFleet') return [];
  return [job.input.each, ...(job.input.operations ?? [])].flatMap((member) => member?.taskQueue?.trim() ?? []);
}
