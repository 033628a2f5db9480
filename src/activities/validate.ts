import { createHash } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { ConfigError } from '../config/errors';
import { SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { hookDefinition } from '../hooks';
import { respelled } from '../model/stored/accepted-input';
import type { ValidationActivities } from '../model/stored/activities';
import type { Goal } from '../model/stored/goal';
import { type Parsed, parseInput, type WorkflowName } from '../operations/schemas';
import type { Clouds } from '../providers/registry';
import { reportBug } from './bugs';
import { finalFailure } from './failed-calls';
import { protectedSpelling } from './gate';
import { plannerFor } from './observe';
import { withReporting } from './reporting';
import type { SearchAttributeProbe } from './search-attributes';

const NAME_LOOKUP_MS = 20 * SECOND;

/**
 * Input is validated here and not in the workflow: the verdict is then in history, so a later release may accept
 * more without breaking replay, and workflows need not load the schemas.
 */
export function validationActivities(clouds: Clouds, probe: SearchAttributeProbe): ValidationActivities {
  return {
    checkInput: ({ workflow, args, accepted }) =>
      withReporting(clouds, probe, () =>
        refusing(() =>
          Promise.resolve({
            input: parseArguments(workflow as WorkflowName, accepted ? respelled(args) : args),
            runId: Context.current().info.workflowExecution?.runId,
            checkedAt: Date.now(),
          }),
        ),
      ),

    checkOperation: ({ cloud: name, goals, id, idempotencyKey, manages, hooks = [] }) =>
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
        return {
          scope: cloud.scope,
          canonicalId: id && (cloud.canonicalId?.(id) ?? id),
          keyMarker: idempotencyKey && uuidFrom(idempotencyKey),
        };
      }),
  };
}

export function parseArguments<Name extends WorkflowName>(workflow: Name, args: unknown[]): Parsed<Name> {
  if (args.length > 1) throw new Refusal('InvalidInput', `${workflow} takes one JSON object, not ${args.length}.`);
  return parseInput(workflow, args[0]);
}

/** These checks make no call that could succeed later, so no error is worth a retry. */
export async function refusing<T>(check: () => Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof ConfigError) throw finalFailure(new Refusal('InvalidInput', error.message));
    throw finalFailure(error instanceof Refusal ? error : reportBug(error, Context.current().log));
  }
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
