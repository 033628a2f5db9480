import type { Heartbeat } from '../../src/activities/heartbeat';
import { write } from '../../src/activities/write';
import { step } from '../../src/providers/next';
import type { Clouds } from '../../src/providers/registry';

test('a write that is tried again after its maintenance window has closed is not sent', async () => {
  const perform = jest.fn();
  const live = {
    state: 'ACTIVE',
    stamp: '1',
    facts: { exists: true },
    next: step('reboot', 'Reboot', ['stop'], perform),
  };
  const goal = { kind: 'serverPower', serverId: 'a', power: 'reboot' } as const;
  const request = { cloud: 'c', goal, trail: [], step: 'reboot', knownFailures: [], notAfter: Date.now() - 1 };
  const heartbeat = { context: {}, notes: {} } as Heartbeat;
  const result = await write({} as Clouds, request, heartbeat, live);
  expect(result).toMatchObject({ kind: 'skipped', reading: { state: 'ACTIVE' } });
  expect(perform).not.toHaveBeenCalled();
});
