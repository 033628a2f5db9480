import type { Client } from '@temporalio/client';
import { registeredSearchAttributes } from '../activities/search-attributes';
import { formatDuration, SECOND } from '../contract/duration';
import { messageOf } from '../contract/text';
import type { Environment } from '../config/environment';
import { Clouds } from '../providers/registry';
import { wantedAttributes } from '../runtime/search-attributes';
import { aborted } from '../runtime/stop-signal';
import { reasonOf, withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { checkProtection } from './check-protection';
import { exitCodes } from './exit-codes';
import type { Finding } from './finding';
import { harmless, print, styled } from './terminal';

const TIMEOUT_MS = 20 * SECOND;
/** A live worker polls once a minute at least. Temporal lists a dead one for five. */
const POLL_GAP_MS = 75 * SECOND;
const ACTIVITY_QUEUE = 2;
const colours = { ok: 'green', note: 'yellow', FAIL: 'red' } as const;

export async function check(env: Environment, cloudNames: string[]): Promise<number> {
  const findings = await Promise.all([
    checkTemporal(env).catch((error: unknown): Finding[] => [['FAIL', 'Temporal', messageOf(error)]]),
    checkClouds(env, cloudNames).catch((error: unknown): Finding[] => [['FAIL', 'Configuration', messageOf(error)]]),
  ]).then((parts) => parts.flat());
  for (const [verdict, subject, text] of findings) {
    print(`${styled(colours[verdict], verdict.padEnd(4))}  ${harmless(`${subject}: ${text}`)}`);
  }
  return findings.some(([verdict]) => verdict === 'FAIL') ? exitCodes.failed : exitCodes.ok;
}

async function checkTemporal(env: Environment): Promise<Finding[]> {
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => [
    ['ok', 'Temporal', `${settings.connection.address}, namespace ${settings.namespace}`],
    await checkAttributes(client),
    await checkWorkers(client, settings.taskQueue).catch((error): Finding => ['FAIL', 'Workers', reasonOf(error)]),
  ]);
}

async function checkAttributes(client: Client): Promise<Finding> {
  const present = await registeredSearchAttributes(client);
  const missing = wantedAttributes.map(({ name }) => name).filter((name) => !present.includes(name));
  if (missing.length === 0) return ['ok', 'Search attributes', 'registered'];
  return ['note', 'Search attributes', `${missing.join(', ')} missing or of a wrong type; run "rackhand setup"`];
}

async function checkWorkers(client: Client, name: string): Promise<Finding> {
  const request = { namespace: client.options.namespace, taskQueue: { name }, taskQueueType: ACTIVITY_QUEUE };
  const { pollers } = await client.withDeadline(Date.now() + TIMEOUT_MS, () =>
    client.workflowService.describeTaskQueue(request),
  );
  const ages = pollers.map(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds ?? 0) * SECOND);
  const recent = ages.filter((age) => age < POLL_GAP_MS);
  if (recent.length === 0) return ['FAIL', 'Workers', `none polls task queue "${name}"; start "rackhand worker"`];
  const latest = formatDuration(Math.max(SECOND, Math.min(...recent)));
  return ['ok', 'Workers', `${recent.length} on task queue "${name}", last seen ${latest} ago`];
}

async function checkClouds(env: Environment, wanted: string[]): Promise<Finding[]> {
  const clouds = new Clouds(env, { onCall: () => undefined });
  const names = wanted.length > 0 ? wanted : clouds.names();
  const findings = await Promise.all(names.map((name) => checkCloud(clouds, name)));
  if (wanted.length > 0) return findings;
  const reached = names.filter((_, index) => findings[index]?.[0] === 'ok');
  const unreported = clouds.problems().filter((problem) => !findings.some(([, , text]) => text === problem));
  findings.push(...unreported.map((problem): Finding => ['FAIL', 'Configuration', problem]));
  if (findings.length > 0) return [...findings, ...(await checkProtection(clouds, reached))];
  const places = 'clouds.yaml, rackhand.yaml, or the OS_*, SCW_*, MAAS_* and METAL_* variables';
  return [['FAIL', 'Clouds', `none is configured here in ${places}`]];
}

async function checkCloud(clouds: Clouds, name: string): Promise<Finding> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const silence: Finding = ['FAIL', `Cloud ${name}`, `no answer within ${formatDuration(TIMEOUT_MS)}`];
  try {
    const reached = await Promise.race([clouds.get(name).check({ purpose: 'act', signal }), aborted(signal)]);
    return typeof reached === 'string' ? ['ok', `Cloud ${name}`, reached] : silence;
  } catch (error) {
    return signal.aborted ? silence : ['FAIL', `Cloud ${name}`, messageOf(error)];
  }
}
