import type { HostSpec } from '../../contract/hosts';
import { isReached } from '../../model/plans';
import type { HostRegistered } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import { recordOf } from '../../operations/register-host';
import type { Result } from '../../operations/schemas';
import { withLock } from '../engine/lock/with-lock';
import { operation } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import type { Reconciler } from '../engine/reconciler';
import { hostIdFrom } from './find-host';

export const registerHost = operation('registerHost', (context, input, { scope, marker, gate }) => {
  const recorded = recordOf(input, marker);
  const { host } = recorded;
  const registered = (hostId: string): HostRegistered => ({ kind: 'hostRegistered', hostId, host });
  return {
    // A host has no ID to lock until its record exists, so its name is locked first.
    lock: { lockId: lockIdFor('name-lock', scope, host.name), intent: 'work' },
    phase: 'registering',

    async observe() {
      const target = await context.observe(recorded, gate);
      if (!isReached(target) || (!context.has('planFirst') && !input.dryRun)) return { target };
      return { target, later: [await context.observe(registered(hostIdFrom(context, target)), gate)] };
    },
    planned: ({ target }) => ({ hostId: isReached(target) ? target.facts.id : undefined }),

    async apply({ target: from }, { gate }) {
      const record = await reconcile(context, recorded, { gate, phase: 'registering', from });
      const hostId = hostIdFrom(context, record.observation);
      if (record.wrote) context.report.leftBehind.set('record', `its record ${hostId} remains`);

      return withLock(context, { lockId: lockIdFor('lock', scope, hostId), intent: 'work' }, async () => {
        const details = await reconcile(context, registered(hostId), { gate, phase: 'registering' });
        return { outcome: outcomeOf(host, record, details), hostId };
      });
    },
  };
});

function outcomeOf(host: HostSpec, record: Reconciler, details: Reconciler): Result<'registerHost'>['outcome'] {
  const took = (name: string): boolean => details.sentSteps.some((step) => step.name === name);
  if (took('adopt') || (record.wrote && host.adopt)) return 'adopted';
  if (record.wrote) return 'registered';
  const labelled = details.sentSteps.some(({ name }) => name.startsWith('label'));
  if (took('update-bmc') || took('update-resource-class') || labelled) return 'updated';
  return record.observation.facts.stage === 'unverified' ? 'registered' : 'already-registered';
}
