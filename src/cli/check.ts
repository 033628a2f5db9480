import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@temporalio/client';
import { registeredSearchAttributes } from '../activities/search-attributes';
import type { Environment } from '../config/environment';
import { formatDuration, SECOND } from '../contract/duration';
import { messageOf } from '../contract/text';
import type { Finding } from '../model/stored/check';
import { checkClouds } from '../providers/check';
import { Clouds } from '../providers/registry';
import { pollAges } from '../runtime/pollers';
import { wantedAttributes } from '../runtime/search-attributes';
import { reasonOf, withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { askWorker, type WorkerAnswer } from './check-worker';
import { exitCodes } from './exit-codes';
import { harmless, print, styled } from './terminal';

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
  const clouds = new Clouds(env, { onCall: () => undefined });
  const isBlank = clouds.names().length === 0 && clouds.problems().length === 0;
  return { findings: await checkClouds(clouds, cloudNames), isBlank };
}

async function checkTemporal(env: Environment, cloudNames: string[]): Promise<Part> {
  const settings = temporalSettings(env);
  const { connection, namespace, taskQueue } = settings;
  return withClient(settings, async (client) => {
    const workers = await checkWorkers(client, taskQueue).catch((error): Finding => [
      'FAIL',
      'Workers',
      reasonOf(error),
    ]);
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
