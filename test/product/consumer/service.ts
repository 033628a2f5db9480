// Only compiled: what a caller's compiler must accept, and what it must refuse.
import { type Effect, type ErrorType, type Hook, type Match, Rackhand, RackhandError, type Status } from 'rackhand';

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

export async function campaign(rackhand: Rackhand, match: Match = { tags: ['a'], olderThan: '7 days' }) {
  const hooks: Hook[] = [{ type: 'webhook', name: 'tickets' }];
  const select = { cloud: 'a', kind: 'server', ...match } as const;
  const fleet = await rackhand.start('runFleet', {
    select,
    each: { workflow: 'setPower', input: { power: 'off', hooks } },
  });
  const { planId, members } = await fleet.plan();
  await fleet.approve({ by: 'b', planId });
  // @ts-expect-error another workflow's field
  await rackhand.runFleet({ select, each: { workflow: 'terminateServer', input: { power: 'off' } } });
  const approvedEffects: Effect[] = members[0].effects;
  return rackhand.deleteVolume({ cloud: 'a', volumeId: 'c', expect: match, approvedEffects });
}

export function typeOf(error: unknown): ErrorType | undefined {
  return error instanceof RackhandError ? error.type : undefined;
}
