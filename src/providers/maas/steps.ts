import type { Action } from '../../contract/effects';
import type { PerformableStep } from '../cloud';
import { step } from '../next';
import { bmcErrorOf, lifecycleErrorOf } from './errors';
import type { Sighting } from './sighting';

export function releaseStep(
  { api, machine, label }: Sighting,
  options: { does: readonly Action[]; erase?: boolean; name?: string },
): PerformableStep {
  // After a failed erase, a plain release would hand the disks to the next tenant as they are.
  const erase = options.erase ?? (machine.status === 'Failed disk erasing' || undefined);
  return step(
    options.name ?? 'release',
    `Release machine ${label}${erase ? ' and erase its disks' : ''}`,
    options.does,
    (call) => api.operate(machine.id, 'release', { erase: erase || undefined }, call, lifecycleErrorOf),
  );
}

export function powerOffStep({ api, machine, label }: Sighting): PerformableStep {
  return step('power-off', `Power off machine ${label}`, ['stop'], (call) =>
    api.operate(machine.id, 'power_off', {}, call, bmcErrorOf),
  );
}
