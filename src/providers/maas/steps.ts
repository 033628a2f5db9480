import type { Action } from '../../contract/effects';
import type { PerformableStep } from '../cloud';
import { AttemptFailure } from '../errors';
import type { Query } from '../http/url';
import { step } from '../next';
import { bmcErrorOf, releaseErrorOf } from './errors';
import type { ObservedMachine } from './observed';

export async function releaseStep(
  observed: ObservedMachine,
  options: { does: readonly Action[]; erase?: boolean; name?: string },
): Promise<PerformableStep> {
  const { api, machine, label, read } = observed;
  // After a failed erase, a plain release would hand the disks to the next tenant as they are.
  const erase = options.erase ?? machine.status === 'Failed disk erasing';
  const erases = erase || (await api.setting('enable_disk_erasing_on_release', read));
  const fields = { erase: erase || undefined, ...(erases && (await eraseMethodOf(observed))) };
  const summary = `Release machine ${label}${erases ? ' and erase its disks' : ''}`;
  return step(options.name ?? 'release', summary, options.does, (call) =>
    api.operate(machine.id, 'release', fields, call, releaseErrorOf),
  );
}

/** MAAS 3.7 takes an option that is left out for "off", whatever the site has set. */
async function eraseMethodOf({ api, read }: ObservedMachine): Promise<Query> {
  return {
    secure_erase: await api.setting('disk_erase_with_secure_erase', read),
    quick_erase: await api.setting('disk_erase_with_quick_erase', read),
  };
}

export function shutDownStep({ api, machine, label }: ObservedMachine): PerformableStep {
  return step('shut-down', `Ask machine ${label} to shut down`, ['stop'], async (call) => {
    try {
      return await api.operate(machine.id, 'power_off', { stop_mode: 'soft' }, call, bmcErrorOf);
    } catch (error) {
      // The system was asked, and takes longer than MAAS waits.
      if (!(error instanceof AttemptFailure && /never transitioned/i.test(error.message))) throw error;
      return { requestId: error.requestId };
    }
  });
}

export function powerOffStep({ api, machine, label }: ObservedMachine): PerformableStep {
  return step('power-off', `Power off machine ${label}`, ['stop'], (call) =>
    api.operate(machine.id, 'power_off', {}, call, bmcErrorOf),
  );
}
