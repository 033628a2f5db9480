import { randomUUID } from 'node:crypto';
import { Rackhand } from '../../src/sdk/rackhand';
import { createNamespace } from '../product/support/namespace';
import { novaOf } from '../support/nova-rig';
import { useRig } from '../support/rig';
import { inPhase, takeOver } from './takeover';

describe.each(['0.1.0', '0.2.0'])('a freeze binds the runs of release %s', (release) => {
  const namespace = `freeze-${randomUUID()}`;
  beforeAll(() => createNamespace(namespace));
  const rig = useRig({ namespace, workers: 0 });

  takeOver(rig, release, {
    async 'a reboot that was under way at once, and one that was queued only after the thaw'() {
      const { addServer, writesTo } = novaOf(rig);
      const { server, serverId, input } = addServer();
      const boot = server.behaviour.hold('reboot');
      const first = await rig.start('setPower', { ...input, power: 'reboot' });
      await boot.arrived;
      const second = await rig.start('setPower', { ...input, power: 'reboot' });
      await inPhase(second, 'queued');
      return async () => {
        const rackhand = new Rackhand({ client: rig.client, taskQueue: rig.taskQueue });
        await rackhand.freeze({ reason: 'Quarter end' });
        boot.release();
        expect(await first.result()).toMatchObject({ outcome: 'changed' });
        await inPhase(second, 'frozen');
        expect(writesTo(serverId)).toHaveLength(1);
        await rackhand.thaw();
        expect([(await second.result()).outcome, writesTo(serverId).length]).toEqual(['changed', 2]);
      };
    },
  });
});
