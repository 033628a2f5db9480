import { uuid4 } from '@temporalio/workflow';
import type { HostSpec } from '../contract/inputs';
import type { Result } from '../contract/results';
import type { HostRecorded } from '../model/goal';
import { recordOf } from '../model/goals-of';
import { lockIdFor } from '../model/lock';
import type { Reading } from '../model/reading';
import { withLock } from './lock/with-lock';
import { converge } from './steps/converge';
import { hostIdFrom } from './steps/find-host';
import { operation } from './steps/operation';
import { isReached, plan } from './steps/plan';
import type { Pursuit } from './steps/pursuit';
import type { Run } from './steps/run';

export const registerHost = operation('registerHost', async (run, input) => {
  const { name, dryRun } = input;
  run.about(`register host ${name}`, {});
  run.progress.concerns(name);
  const recorded = recordOf(input, uuid4());
  const { host } = recorded;
  const { scope } = await run.vet({ goals: [recorded] });
  if (dryRun) return planRegistration(run, recorded);

  // A host has no ID to lock until its record exists, so its name is locked first.
  return withLock(run, { lockId: lockIdFor('name-lock', scope, name), intent: 'work' }, async () => {
    const record = await converge(run, recorded, { phase: 'registering' });
    const hostId = hostIdFrom(run, record.reading);
    if (record.wrote) run.leftBehind.set('record', `its record ${hostId} remains`);

    return withLock(run, { lockId: lockIdFor('lock', scope, hostId), intent: 'work' }, async () => {
      const details = await converge(run, { kind: 'hostRegistered', hostId, host }, { phase: 'registering' });
      return { outcome: outcomeOf(host, record, details), ...run.where, hostId };
    });
  });
});

function outcomeOf(host: HostSpec, record: Pursuit, details: Pursuit): Result<'registerHost'>['outcome'] {
  const took = (name: string): boolean => details.trail.some((step) => step.name === name);
  if (took('adopt') || (record.wrote && host.adopt)) return 'adopted';
  if (record.wrote) return 'registered';
  if (took('update-bmc')) return 'updated';
  return record.reading.facts.stage === 'unverified' ? 'registered' : 'already-registered';
}

async function planRegistration(run: Run, recorded: HostRecorded): Promise<Result<'registerHost'>> {
  const { host } = recorded;
  run.progress.set({ phase: 'planning' });
  let found: Reading = await run.look(recorded);
  const hostId = isReached(found) ? hostIdFrom(run, found) : undefined;
  if (hostId) found = await run.look({ kind: 'hostRegistered', hostId, host });
  const steps = [
    found.next.kind === 'step' && { text: found.next.summary },
    { text: `Check that the BMC at ${host.bmc.address} answers, leaving disks and power untouched` },
    host.adopt && found.facts.stage !== 'provisioned' && { text: `Adopt host ${host.name} as it runs` },
  ];
  return { ...plan(run, found, isReached(found) ? [] : steps), hostId };
}
