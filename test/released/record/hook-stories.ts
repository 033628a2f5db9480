/* eslint-disable jest/no-export -- two test files run this suite */
import { failureOf, type Rig } from '../../support/rig';
import type { StalledHook } from '../../support/stalled-hooks';
import { expectEnd, openstack, otherImage, save } from './recorder';

/** What is recorded of every type of hook. `waits` says whether its after half stalls on a reimaged host. */
export function recordHook(rig: Rig, type: string, stall: () => StalledHook | Promise<StalledHook>, waits = true) {
  async function begin(workflow: string, input: object, more = {}) {
    const stalled = await stall();
    const hooks = [{ ...stalled.hook, ...more }];
    const run = await rig.start(workflow, { ...openstack, hostId: stalled.hostId, hooks, ...input });
    await stalled.reached('before', run);
    return { stalled, run };
  }

  test.concurrent(`a ${type} hook in each half of a reboot`, async () => {
    const { stalled, run } = await begin('setPower', { power: 'reboot' });
    await save(`setPower.${type}-before.running`, run);
    await stalled.pass('before', run);
    await stalled.reached('after', run);
    await save(`setPower.${type}-after.running`, run);
    await stalled.pass('after', run);
    await expectEnd(`setPower.${type}-after`, run);
  });

  test.concurrent(`a ${type} hook whose after half runs out of time`, async () => {
    const { stalled, run } = await begin('setPower', { power: 'reboot' }, { timeout: '25s' });
    await stalled.pass('before', run);
    await stalled.reached('after', run);
    expect(await failureOf(run)).toMatchObject({ type: 'HookFailed' });
    await save(`setPower.${type}-after.failed`, run);
  });

  test.concurrent(`a ${type} hook around a reimage`, async () => {
    const { stalled, run } = await begin('provisionHost', { ...otherImage, reimage: true });
    await stalled.pass('before', run);
    if (waits) await stalled.reached('after', run);
    await stalled.pass('after', run);
    await expectEnd(`provisionHost.${type}-reimage`, run);
  });
}
