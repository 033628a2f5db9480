import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import type { Environment } from '../config/environment';
import type { Attribution } from '../contract/fleet';
import { pauseSignal, resumeSignal } from '../contract/messages';
import { inputs } from '../operations/schemas';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { cancelAs } from '../sdk/cancel';
import { validAttribution } from '../sdk/decision';
import { RackhandError, refusal } from '../sdk/error';
import { recordsOf, releaseAll } from '../sdk/release';
import { exitCodes } from './exit-codes';
import { changeOf } from './follow';
import { confirm, loginName, requireTerminal } from './person';
import { type CommandLine, harmless, print, styled } from './terminal';
import { show } from './watch';
import { lineOf } from './watch-text';
import { describeExisting } from './workflow-reads';

/** A paused fleet never shows these. It may show others, such as `awaiting-approval`. */
const UNPAUSED_PHASES = ['running', 'outside-window', 'waiting-for-room', 'frozen'];

export interface SteerOptions extends Attribution {
  yes?: boolean;
  commandLine: CommandLine;
}

interface Steering {
  client: Client;
  taskQueue: string;
  who: Attribution;
  /** Prints what a no means. */
  agrees: (question: string) => Promise<boolean>;
}

function steering(
  env: Environment,
  verb: string,
  options: SteerOptions,
  act: (steering: Steering) => Promise<number>,
): Promise<number> {
  const who = validAttribution({ by: options.by ?? loginName(), comment: options.comment });
  if (!options.yes) requireTerminal(`Add --yes to ${verb} it unasked.`);
  const agrees = async (question: string): Promise<boolean> => {
    const isConfirmed = options.yes || (await confirm(question));
    if (!isConfirmed) print('Not confirmed. Nothing was changed.');
    return isConfirmed;
  };
  const settings = temporalSettings(env);
  return withClient(settings, (client) => act({ client, taskQueue: settings.taskQueue, who, agrees }).catch(asRefused));
}

/** The command did run, and was refused, as `continue` is of a fleet that has finished. */
function asRefused(error: unknown): number {
  if (!(error instanceof RackhandError && error.type === 'Conflict')) throw error;
  console.error(`rackhand: ${harmless(error.message)}`);
  return exitCodes.failed;
}

/** Shows what is about to be steered. */
async function showRunning(
  client: Client,
  workflowId: string,
  types: string[],
  otherwise: string,
): Promise<{ startTime: Date; phase?: string }> {
  const { type, status, startTime, taskQueue } = await describeExisting(client, workflowId);
  if (!types.includes(type)) throw new Error(`${workflowId} is a ${type}, ${otherwise}.`);
  if (status.name !== 'RUNNING') throw refusal('Conflict', `${workflowId} has ended already.`);
  const change = await changeOf(client, client.workflow.getHandle(workflowId), taskQueue);
  print(styled('bold', harmless(`${type} ${workflowId}`)), `  ${lineOf(change)}`);
  return { startTime, phase: change.event === 'status' ? change.status.phase : undefined };
}

export function pauseOrResume(
  env: Environment,
  verb: 'pause' | 'resume',
  workflowId: string,
  options: SteerOptions,
): Promise<number> {
  return steering(env, verb, options, async ({ client, who, agrees }) => {
    const { phase } = await showRunning(client, workflowId, ['runFleet'], `and only a fleet can ${verb}`);
    const pauses = verb === 'pause';
    if (!pauses && phase && UNPAUSED_PHASES.includes(phase)) {
      print('It is not paused. Nothing was changed.');
      return exitCodes.ok;
    }
    if (!(await agrees(pauses ? 'Pause it?' : 'Resume it?'))) return exitCodes.stopped;
    const handle = client.workflow.getHandle(workflowId);
    await handle.signal(pauses ? pauseSignal : resumeSignal, who).catch((error: unknown) => {
      throw error instanceof WorkflowNotFoundError ? refusal('Conflict', `${workflowId} has ended meanwhile.`) : error;
    });
    print(
      pauses
        ? `Paused. It starts nothing more, and what runs goes on. To resume: ${options.commandLine('resume', workflowId)}`
        : `Resumed. To follow it: ${options.commandLine('watch', workflowId)}`,
    );
    return exitCodes.ok;
  });
}

export function cancel(env: Environment, workflowId: string, options: SteerOptions): Promise<number> {
  return steering(env, 'cancel', options, async ({ client, who, agrees }) => {
    const { startTime } = await showRunning(client, workflowId, Object.keys(inputs), 'which is no operation or fleet');
    if (!(await agrees('Cancel it?'))) return exitCodes.stopped;
    const handle = client.workflow.getHandle(workflowId);
    await cancelAs(handle, who);
    print('Cancelling, and waiting for its clean-up. Ctrl-C ends only the wait.');
    const ending = await show(client, handle, { startTime, commandLine: options.commandLine });
    return ending?.event === 'cancelled' ? exitCodes.ok : exitCodes.failed;
  });
}

export function release(env: Environment, name: string, cloud: string, options: SteerOptions): Promise<number> {
  return steering(env, 'release', options, async ({ client, taskQueue, who, agrees }) => {
    const records = await recordsOf(client, taskQueue, name, cloud);
    print(
      ...records.map((record) => harmless(`${record.name ?? name} (${record.id}) on ${record.cloud}: ${record.why}`)),
    );
    if (!(await agrees('Stop counting it as left out?'))) return exitCodes.stopped;
    await releaseAll(records, who);
    print('Released. The machine itself is as it was: any cordon or disabled service stays.');
    return exitCodes.ok;
  });
}
