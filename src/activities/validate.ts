import { createHash } from 'node:crypto';
import { type ApplicationFailure, Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { ConfigError } from '../config/errors';
import { SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { requireReasonToIgnoreFreeze } from '../contract/freeze-input';
import { notifyEvents } from '../contract/notify';
import { hookDefinition } from '../hooks';
import { respelled } from '../model/stored/accepted-input';
import type { ValidationActivities } from '../model/stored/activities';
import type { Goal } from '../model/stored/goal';
import { ledgerIdFor, type LeftOut } from '../model/stored/ledger';
import type { Reporting } from '../model/stored/reporting';
import { type Parsed, parseInput, type WorkflowName } from '../operations/schemas';
import type { Clouds } from '../providers/registry';
import { mayHavePolicies } from './census/activities';
import { finalFailure, reportBug } from './failed-calls';
import { findFreeze } from './freeze/watch';
import { protectedSpelling } from './gate';
import { plannerFor } from './observe';
import { readLedger } from './read-ledger';
import { registeredSearchAttributes } from './search-attributes';

const NAME_LOOKUP_MS = 20 * SECOND;

/**
 * Input is validated here and not in the workflow: the verdict is then in history, so a later release may accept
 * more without breaking replay, and workflows need not load the schemas.
 */
export function validationActivities(clouds: Clouds): ValidationActivities {
  return {
    checkInput: ({ workflow, args, accepted }) =>
      checkingInput(clouds, () => ({
        input: parseArguments(workflow as WorkflowName, accepted ? respelled(args) : args),
        runId: Context.current().info.workflowExecution?.runId,
        checkedAt: Date.now(),
      })),

    checkOperation: ({ cloud: name, goals, id, idempotencyKey, manages, hooks = [], work = {}, ...only }) =>
      refusing(async () => {
        const cloud = clouds.get(name);
        if (manages && !cloud.managesHosts) {
          throw new Refusal('Unsupported', `Cloud "${name}" (${cloud.provider}) cannot manage hosts.`);
        }
        for (const goal of goals) {
          plannerFor(cloud, name, goal);
          await cloud.refuseNames?.(goal, { purpose: 'act', signal: AbortSignal.timeout(NAME_LOOKUP_MS) });
          cloud.validate?.(goal);
          await readSecrets(clouds, goal);
          const guarded = protectedSpelling(clouds, goal);
          if (guarded) throw new Refusal('Protected', `${guarded} is listed as protected in rackhand.yaml.`);
        }
        for (const hook of hooks) hookDefinition(hook).validate?.(hook, clouds);
        for (const command of work.commands ?? []) clouds.command(command);
        for (const check of [work.checks ?? [], work.onlyIf ?? []].flat()) clouds.check(check);
        const leftOut = id && (only.onlyStarts || only.onlyReboots) ? await leftOutOf(cloud.scope, id) : undefined;
        return {
          scope: cloud.scope,
          canonicalId: id && (cloud.canonicalId?.(id) ?? id),
          putsBack: only.onlyStarts && leftOut?.maintains,
          wasLeftOut: only.onlyReboots && leftOut && true,
          hasPolicies: (await mayHavePolicies(clouds, { cloud: name, goals, id, glances: only.glances })) || undefined,
          hasPlainHosts: cloud.machine && true,
          freeze: only.dryRun ? await findFreeze(clouds, name).catch(() => undefined) : undefined,
          keyMarker: idempotencyKey && uuidFrom(idempotencyKey),
        };
      }),
  };
}

export function parseArguments<Name extends WorkflowName>(workflow: Name, args: unknown[]): Parsed<Name> {
  if (args.length > 1) throw new Refusal('InvalidInput', `${workflow} takes one JSON object, not ${args.length}.`);
  const input = parseInput(workflow, args[0]);
  requireReasonToIgnoreFreeze(workflow, input);
  return input;
}

/** These checks make no call that could succeed later, so no error is worth a retry. */
export async function refusing<T>(check: () => T | Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof ConfigError) throw finalFailure(new Refusal('InvalidInput', error.message));
    throw finalFailure(error instanceof Refusal ? error : reportBug(error, Context.current().log));
  }
}

/** Asked here, so that a plain start or reboot gains no history event. It must not depend on the answer. */
async function leftOutOf(scope: string, id: string): Promise<LeftOut | undefined> {
  const ledger = await readLedger(Context.current().client, ledgerIdFor(scope)).catch(() => undefined);
  const entry = ledger?.find(id) ?? ledger?.entries.find(({ machine }) => machine.name === id);
  return entry?.leftOut;
}

async function readSecrets({ secrets }: Clouds, goal: Goal): Promise<void> {
  if (goal.kind === 'hostRecorded' || goal.kind === 'hostRegistered')
    await secrets.bmc(goal.host.bmc.credentialsSecret);
  if (goal.kind === 'hostProvisioned' && goal.userDataSecret) await secrets.userData(goal.userDataSecret);
}

/** Providers keep this as the host's marker, so the derivation is a stored format. */
function uuidFrom(key: string): string {
  const hex = createHash('sha256').update(`rackhand idempotency key\n${key}`).digest('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

/** Setting an unregistered search attribute blocks a workflow for ever, so each worker asks which exist. */
const registered = new LRUCache<Clouds, Promise<string[]>>({
  max: 100,
  ttl: 10 * SECOND,
  memoMethod: () => registeredSearchAttributes(Context.current().client),
});

/** Adds the run's reporting settings to the result of its input check, or else to the failure's details. */
export async function checkingInput<T>(clouds: Clouds, check: () => T | Promise<T>): Promise<T & Reporting> {
  const rules = notifyEvents
    .map((event) => [event, clouds.notified(event)] as const)
    .filter(([, names]) => names.length > 0);
  const reporting: Reporting = {
    searchAttributes: await registered.memo(clouds),
    notify: rules.length > 0 ? Object.fromEntries(rules) : undefined,
  };
  try {
    return { ...(await refusing(check)), ...reporting };
  } catch (error) {
    (error as ApplicationFailure).details?.push(reporting);
    throw error;
  }
}
