import type { HostInspected } from '../model/goal';
import { lockIdFor } from '../model/lock';
import { withLock } from './lock/with-lock';
import { converge } from './steps/converge';
import { findHost } from './steps/find-host';
import { operation } from './steps/operation';
import { plan } from './steps/plan';

export const inspectHost = operation('inspectHost', async (run, input) => {
  run.about(`inspect host ${input.hostId}`, { hostId: input.hostId });
  const asked: HostInspected = { kind: 'hostInspected', hostId: input.hostId };
  const { scope, canonicalId = input.hostId } = await run.vet({ goals: [asked], id: input.hostId });
  const hostId = await findHost(run, canonicalId);
  const goal = { ...asked, hostId };

  if (input.dryRun) {
    run.progress.set({ phase: 'planning' });
    const step = { text: `Boot idle host ${hostId} to read its hardware, leaving its disks untouched` };
    return { ...plan(run, await run.look(goal), [step]), hostId };
  }

  return withLock(run, { lockId: lockIdFor('lock', scope, hostId), intent: 'work' }, async () => {
    const { reading } = await converge(run, goal, { phase: 'inspecting' });
    return { outcome: 'inspected', ...run.where, hostId, hardware: reading.facts.hardware ?? {} };
  });
});
