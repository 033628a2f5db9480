import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { status as grpcStatus } from '@grpc/grpc-js';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { checkPolicies } from '../activities/census/findings';
import { vetPolicies } from '../activities/census/policies';
import { registeredSearchAttributes } from '../activities/search-attributes';
import type { Environment } from '../config/environment';
import { formatDuration, SECOND } from '../contract/duration';
import { messageOf, oneLine } from '../contract/text';
import { pollAges } from '../model/pollers';
import { CHECK_WORKFLOW, type Finding } from '../model/stored/check';
import { checkClouds } from '../providers/check';
import { Clouds } from '../providers/registry';
import { wantedAttributes } from '../runtime/search-attributes';
import { grpcCodeOf, reasonOf, withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { exitCodes } from './exit-codes';
import { harmless, print, styled } from './terminal';

const PICK_UP_LIMIT_MS = 20 * SECOND;
const POLL_MS = 200;
const TIMEOUT_MS = 20 * SECOND;
const colours = { ok: 'green', note: 'yellow', FAIL: 'red' } as const;

interface Part {
  findings: Finding[];
  worker?: WorkerAnswer;
  /** This machine has no settings for any cloud. */
  isBlank?: boolean;
}

export async function check(env: Environment, cloudNames: string[]): Promise<number> {
  const failed = (subject: string, error: unknown): Part => ({ findings: [['FAIL', subject, messageOf(error)]] });
  const [{ worker, ...temporal }, local] = await Promise.all([
    checkTemporal(env, cloudNames).catch((error: unknown) => failed('Temporal', error)),
    checkLocally(env, cloudNames).catch((error: unknown) => failed('Configuration', error)),
  ]);
  // An operator's own machine needs no credentials.
  const here = worker && local.isBlank ? [] : local.findings;
  const findings = [...temporal.findings, ...here, ...(worker ? differences(worker, here) : [])];
  for (const [verdict, subject, text] of findings) {
    print(`${styled(colours[verdict], verdict.padEnd(4))}  ${harmless(`${subject}: ${text}`)}`);
  }
  return findings.some(([verdict]) => verdict === 'FAIL') ? exitCodes.failed : exitCodes.ok;
}

/** A worker's failures are always shown, and the rest only where this machine found something else. */
function differences({ subject: worker, findings }: WorkerAnswer, here: Finding[]): Finding[] {
  const shown = findings.filter((own) => own[0] === 'FAIL' || !here.some((other) => isDeepStrictEqual(own, other)));
  if (shown.length === 0) return [['ok', worker, 'logs in to each of its clouds']];
  return shown.map(([verdict, subject, text]) => [verdict, `${worker}: ${subject}`, text]);
}

async function checkLocally(env: Environment, cloudNames: string[]): Promise<Part> {
  const clouds = new Clouds(env, { onCall: () => undefined, vet: vetPolicies });
  const isBlank = clouds.names().length === 0 && clouds.problems().length === 0;
  const policies = (client?: Client): Promise<Finding[]> => checkPolicies(clouds, client, cloudNames);
  // Without Temporal, only what the providers show is counted.
  const withLedgers = async (): Promise<Finding[]> => withClient(temporalSettings(env), policies);
  const counting = clouds.policies.length > 0 ? withLedgers().catch(() => policies()) : [];
  return { findings: (await Promise.all([checkClouds(clouds, cloudNames), counting])).flat(), isBlank };
}

async function checkTemporal(env: Environment, cloudNames: string[]): Promise<Part> {
  const settings = temporalSettings(env);
  const { connection, namespace, taskQueue } = settings;
  return withClient(settings, async (client) => {
    const unanswered = (error: unknown): Finding => ['FAIL', 'Workers', reasonOf(error)];
    const workers = await checkWorkers(client, taskQueue).catch(unanswered);
    const temporal: Finding = ['ok', 'Temporal', `${connection.address}, namespace ${namespace}`];
    const findings = [temporal, await checkAttributes(client), workers];
    if (workers[0] !== 'ok') return { findings };
    const answer = await askWorker(client, taskQueue, cloudNames);
    return Array.isArray(answer) ? { findings: [...findings, answer] } : { findings, worker: answer };
  });
}

async function checkAttributes(client: Client): Promise<Finding> {
  const present = await registeredSearchAttributes(client);
  const missing = wantedAttributes.map(({ name }) => name).filter((name) => !present.includes(name));
  if (missing.length === 0) return ['ok', 'Search attributes', 'registered'];
  return ['note', 'Search attributes', `${missing.join(', ')} missing or of a wrong type; run "rackhand setup"`];
}

async function checkWorkers(client: Client, name: string): Promise<Finding> {
  const recent = await pollAges(client, name, 'activity', TIMEOUT_MS);
  if (recent.length === 0) return ['FAIL', 'Workers', `none polls task queue "${name}"; start "rackhand worker"`];
  const latest = formatDuration(Math.max(SECOND, Math.min(...recent)));
  return ['ok', 'Workers', `${recent.length} on task queue "${name}", last seen ${latest} ago`];
}

interface WorkerAnswer {
  /** Such as "Worker 12@host". */
  subject: string;
  findings: Finding[];
}

/** Has one worker of the queue check its own clouds. Returns a finding if none did. */
async function askWorker(client: Client, taskQueue: string, clouds: string[]): Promise<WorkerAnswer | Finding> {
  let handle: WorkflowHandle | undefined;
  try {
    handle = await client.workflow.start(CHECK_WORKFLOW, {
      workflowId: `rackhand-check:${randomUUID()}`,
      taskQueue,
      args: [{ clouds }],
      workflowExecutionTimeout: '4m',
      staticSummary: 'Has a worker log in to its clouds, for rackhand check',
    });
    return await answerOf(handle);
  } catch (error) {
    const verdict = grpcCodeOf(error) === grpcStatus.PERMISSION_DENIED ? 'note' : 'FAIL';
    return [verdict, 'Worker', `could not be asked: ${reasonOf(error)}`];
  } finally {
    // Fails if it has ended, as it usually has.
    await handle?.terminate('rackhand check has ended').catch(() => undefined);
  }
}

/** Reads the history, since a worker that cannot run the workflow fails only its task, again and again. */
async function answerOf(handle: WorkflowHandle): Promise<WorkerAnswer | Finding> {
  for (const giveUpAt = Date.now() + PICK_UP_LIMIT_MS; ; await sleep(POLL_MS)) {
    const { status } = await handle.describe();
    const events = (await handle.fetchHistory()).events ?? [];
    const identity = events.flatMap((event) => event.workflowTaskStartedEventAttributes?.identity || []).at(-1);
    const subject = identity ? `Worker ${identity}` : 'Worker';
    if (status.name !== 'RUNNING') return { subject, findings: (await handle.result()) as Finding[] };
    const [failure] = events.flatMap((event) => event.workflowTaskFailedEventAttributes?.failure?.message ?? []);
    if (failure) return ['FAIL', subject, `cannot run workflows; is its payload codec the same? ${oneLine(failure)}`];
    if (!identity && Date.now() > giveUpAt) {
      return ['FAIL', subject, `none took a workflow within ${formatDuration(PICK_UP_LIMIT_MS)}`];
    }
  }
}
