import type { Client } from '@temporalio/client';
import { listFreezes } from '../activities/freeze/read';
import type { Environment } from '../config/environment';
import type { Freeze } from '../contract/freeze';
import { parseFreeze, parseThaw } from '../contract/freeze-input';
import { describeFreeze } from '../model/freeze';
import { capitalised } from '../model/ui-text';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import * as sdk from '../sdk/freeze';
import { exitCodes } from './exit-codes';
import type { Entry } from './ls-text';
import type { Shell } from './mend';
import { confirm, loginName } from './person';
import { type CommandLine, harmless, print } from './terminal';

export interface FreezeOptions {
  cloud?: string;
  reason?: string;
  for?: string;
  by?: string;
  yes?: boolean;
  commandLine: CommandLine;
}

export async function freeze(env: Environment, options: FreezeOptions): Promise<number> {
  const { cloud, reason = '', by: requestedBy = loginName() } = options;
  const input = { cloud, reason, requestedBy, for: options.for };
  parseFreeze(input);
  if (!(await agrees(options, `Freeze ${subjectOf(cloud)}?`))) return exitCodes.stopped;
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => {
    const { outcome, freeze: held } = await sdk.freeze(client, settings.taskQueue, input);
    print(
      sentence(held),
      ...(outcome === 'already-frozen' ? ['That freeze was there before, and yours would have ended no later.'] : []),
      `Work that has begun to stop or delete something finishes, and the rest waits. ${howToThaw(held, options)}`,
    );
    return exitCodes.ok;
  });
}

export function thaw(env: Environment, options: FreezeOptions): Promise<number> {
  const { cloud, reason, by: requestedBy = loginName() } = options;
  const input = parseThaw({ cloud, reason, requestedBy });
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => {
    if (!(await agrees(options, `Thaw ${subjectOf(cloud)}, and let the work that waits go on?`)))
      return exitCodes.stopped;
    const { freeze: ended } = await sdk.thaw(client, settings.taskQueue, input);
    const left = (await listFreezes(client)).map((each) => each.freeze);
    print(
      harmless(ended ? `Thawed ${subjectOf(cloud)}.` : `${capitalised(subjectOf(cloud))} has no freeze of its own.`),
      ...left.map((held) => `${sentence(held)} ${howToThaw(held, options)}`),
    );
    return !ended && left.length > 0 ? exitCodes.failed : exitCodes.ok;
  });
}

/** For `ls`. */
export async function freezeEntries(client: Client, shell: Shell): Promise<Entry[]> {
  return (await listFreezes(client)).map(({ workflowId, freeze: held }) => ({
    workflowId,
    workflow: 'freeze',
    cloud: held.cloud,
    target: 'everything',
    resources: [],
    phase: 'frozen',
    attention: false,
    cause: sentence(held),
    mend: howToThaw(held, shell),
    startTime: new Date(held.since),
  }));
}

/** In an emergency a script freezes, and it must not fail for want of a terminal. */
async function agrees({ yes }: FreezeOptions, question: string): Promise<boolean> {
  if (yes || !process.stdin.isTTY || (await confirm(harmless(question)))) return true;
  print('Not confirmed. Nothing was changed.');
  return false;
}

function subjectOf(cloud: string | undefined): string {
  return cloud === undefined ? 'the namespace' : `cloud ${cloud}`;
}

function sentence(held: Freeze): string {
  return harmless(`${capitalised(describeFreeze(held))}.`);
}

function howToThaw({ cloud }: Freeze, { commandLine }: Pick<Shell, 'commandLine'>): string | undefined {
  return commandLine && harmless(`To end it: ${commandLine('thaw', ...(cloud ? ['--cloud', cloud] : []))}`);
}
