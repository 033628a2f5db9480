import { once } from 'node:events';
import { scrub } from '../config/redaction';
import { formatDuration, SECOND } from '../contract/duration';
import { messageOf } from '../contract/text';
import type { Finding } from '../model/stored/check';
import { checkProtection } from './check-protection';
import { checkCommands } from './commands/findings';
import type { Clouds } from './registry';

const TIMEOUT_MS = 20 * SECOND;
const NO_CLOUDS = 'none is configured in clouds.yaml, rackhand.yaml, or the OS_*, SCW_*, MAAS_* and METAL_* variables';

/** Logs in to the clouds that are wanted, or else to all of them and checks the other settings too. Only reads. */
export async function checkClouds(clouds: Clouds, wanted: string[]): Promise<Finding[]> {
  const names = wanted.length > 0 ? wanted : clouds.names();
  const findings = await Promise.all(names.map((name) => checkCloud(clouds, name)));
  // Whichever clouds are wanted, what is said of them holds only for the settings that are in force.
  const problems = wanted.length > 0 ? clouds.unappliedChanges() : clouds.problems();
  const unreported = problems.filter((problem) => !findings.some(([, , text]) => text === problem));
  findings.push(...unreported.map((problem): Finding => ['FAIL', 'Configuration', problem]));
  if (wanted.length === 0) {
    const reached = names.filter((_, index) => findings[index]?.[0] === 'ok');
    if (findings.length === 0) return [['FAIL', 'Clouds', NO_CLOUDS]];
    findings.push(...(await checkProtection(clouds, reached)), ...(await checkCommands(clouds, reached)));
  }
  return findings.map(([verdict, subject, text]) => [verdict, subject, scrub(text)]);
}

async function checkCloud(clouds: Clouds, name: string): Promise<Finding> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const silence: Finding = ['FAIL', `Cloud ${name}`, `no answer within ${formatDuration(TIMEOUT_MS)}`];
  try {
    const reached = await Promise.race([clouds.get(name).check({ purpose: 'act', signal }), once(signal, 'abort')]);
    return typeof reached === 'string' ? ['ok', `Cloud ${name}`, reached] : silence;
  } catch (error) {
    return signal.aborted ? silence : ['FAIL', `Cloud ${name}`, messageOf(error)];
  }
}
