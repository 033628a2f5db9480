// Only compiled: what a caller's compiler must accept, and what it must refuse.
import { type ErrorType, Rackhand, RackhandError, type Status } from 'rackhand';

export async function service(rackhand: Rackhand) {
  const target = { cloud: 'a', serverId: 'b' };
  const kept: string[] = (await rackhand.terminateServer({ ...target, timeout: '5m' })).keptVolumeIds;
  // @ts-expect-error a mistyped field
  await rackhand.terminateServer({ ...target, dry_run: true });
  // @ts-expect-error another workflow's input
  await rackhand.runFleet({ operations: [{ workflow: 'inspectHost', input: target }] });

  const attaching = await rackhand.start('attachVolume', { ...target, volumeId: 'c' }, { workflowId: 'd' });
  const cycled: boolean = (await attaching.result()).powerCycled;
  const seen: Status[] = [];
  for await (const status of attaching.progress()) seen.push(status);
  // @ts-expect-error only a fleet is approved
  await attaching.approve();
  // @ts-expect-error only a managed host has a desired state
  await rackhand.getHandle('e').setDesired({});

  await rackhand.getHandle<'runFleet'>('e').approve();
  await rackhand.getHandle<'manageHost'>('f').setDesired({ power: 'on' });
  return { kept, cycled };
}

export function typeOf(error: unknown): ErrorType | undefined {
  return error instanceof RackhandError ? error.type : undefined;
}
