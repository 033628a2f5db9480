import { uuid4 } from '@temporalio/workflow';
import type { HostSpec } from '../../contract/inputs';
import type { Result } from '../../contract/results';
import type { HostRecorded } from '../../model/stored/goal';
import { recordOf } from '../../model/goals-of';
import { lockIdFor } from '../../model/stored/lock';
import type { Observation } from '../../model/stored/observation';
import { withLock } from '../engine/lock/with-lock';
import { reconcile } from '../engine/reconcile';
import { hostIdFrom } from './find-host';
import { operation } from '../engine/operation';
import { isReached, plan } from '../engine/plan';
import type { Reconciler } from '../engine/reconciler';
import type { Context } from '../engine/context';

export const registerHost = operation('registerHost', async (context, input) => {
  const { name, dryRun } = input;
  context.about(`register host ${name}`, {});
  context.progress.concerns(name);
  const recorded = recordOf(input, uuid4());
  const { host } = recorded;
  const { scope } = await context.validate({ goals: [recorded] });
  if (dryRun) return planRegistration(context, recorded);

  // A host has no ID to lock until its record exists, so its name is locked first.
  return withLock(context, { lockId: lockIdFor('name-lock', scope, name), intent: 'work' }, async () => {
    const record = await reconcile(context, recorded, { phase: 'registering' });
    const hostId = hostIdFrom(context, record.reading);
    if (record.wrote) context.report.leftBehind.set('record', `its record ${hostId} remains`);

    return withLock(context, { lockId: lockIdFor('lock', scope, hostId), intent: 'work' }, async () => {
      const details = await reconcile(context, { kind: 'hostRegistered', hostId, host }, { phase: 'registering' });
      return { outcome: outcomeOf(host, record, details), ...context.where, hostId };
    });
  });
});

function outcomeOf(host: HostSpec, record: Reconciler, details: Reconciler): Result<'registerHost'>['outcome'] {
  const took = (name: string): boolean => details.trail.some((step) => step.name === name);
  if (took('adopt') || (record.wrote && host.adopt)) return 'adopted';
  if (record.wrote) return 'registered';
  if (took('update-bmc') || took('update-resource-class')) return 'updated';
  return record.reading.facts.stage === 'unverified' ? 'registered' : 'already-registered';
}

async function planRegistration(context: Context, recorded: HostRecorded): Promise<Result<'registerHost'>> {
  const { host } = recorded;
  context.progress.set({ phase: 'planning' });
  let found: Observation = await context.observe(recorded);
  const hostId = isReached(found) ? hostIdFrom(context, found) : undefined;
  if (hostId) found = await context.observe({ kind: 'hostRegistered', hostId, host });
  const steps = [
    found.next.kind === 'step' && { text: found.next.summary },
    { text: `Check that the BMC at ${host.bmc.address} answers, leaving disks and power untouched` },
    host.adopt && found.facts.stage !== 'provisioned' && { text: `Adopt host ${host.name} as it runs` },
  ];
  return { ...plan(context, found, isReached(found) ? [] : steps), hostId };
}
