import { createHash } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { bareId } from '../contract/ids';
import { hookDefinition } from '../hooks';
import type { ValidationActivities } from '../model/stored/activities';
import type { Goal } from '../model/stored/goal';
import { ledgerIdFor, type LedgerEntry, type LedgerMachine } from '../model/stored/ledger';
import type { Clouds } from '../providers/registry';
import { mayHavePolicies } from './census/activities';
import { policiesOn } from './census/cover';
import { inputCheck } from './check-input';
import { refusing } from './failed-calls';
import { findFreeze } from './freeze/watch';
import { protectedSpelling } from './gate';
import { plannerFor } from './observe';
import { readAheadOfWatch } from './ledger/cut-short';

const NAME_LOOKUP_MS = 20 * SECOND;

export function validationActivities(clouds: Clouds): ValidationActivities {
  return {
    checkInput: inputCheck(clouds),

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
        const out = id && (only.onlyStarts || only.onlyReboots) ? await entryOf(cloud.scope, id) : undefined;
        return {
          scope: cloud.scope,
          canonicalId: id && (cloud.canonicalId?.(id) ?? id),
          entersLedger: only.onlyStarts && out?.leftOut?.maintains,
          // A run that has the machine out may leave it so before this one's turn.
          wasLeftOut: out && true,
          hasPolicies:
            (await mayHavePolicies(clouds, { cloud: name, goals, id, mayReadMachine: only.mayReadMachine })) ||
            undefined,
          hasHostPolicies: policiesOn(clouds, name, 'host').length > 0 || undefined,
          hasPlainHosts: cloud.machine && true,
          freeze: only.dryRun ? await findFreeze(clouds, name).catch(() => undefined) : undefined,
          keyMarker: idempotencyKey && uuidFrom(idempotencyKey),
        };
      }),
  };
}

/** Asked here, so that a plain start or reboot gains no history event. An unreadable ledger fails neither. */
async function entryOf(scope: string, id: string): Promise<LedgerEntry | undefined> {
  const isMeant = (machine: LedgerMachine): boolean => bareId(machine.id) === bareId(id) || machine.name === id;
  const read = await readAheadOfWatch(Context.current().client, ledgerIdFor(scope), isMeant).catch(() => undefined);
  return read?.ledger.find(id) ?? read?.ledger.entries.find(({ machine }) => isMeant(machine));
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
