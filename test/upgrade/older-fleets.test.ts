import { useRig } from '../support/rig';
import { inPhase, takeOver } from './takeover';

describe.each(['0.1.0', '0.2.0'])('a fleet of %s', (release) => {
  const rig = useRig({ workers: 0 });

  takeOver(rig, release, {
    async 'within a freeze and a policy that came after its plan'() {
      const { nova } = rig.sandbox.openstack;
      const servers = [0, 1, 2].map(() => nova.addServer({ tags: ['web'], delay: { reboot: 500 } }));
      const operations = servers.map(({ id: serverId }) => ({
        workflow: 'setPower',
        input: { cloud: 'sandbox', serverId, power: 'reboot' },
      }));
      let mostDown = 0;
      rig.sandbox.journal.listen(() => {
        mostDown = Math.max(mostDown, servers.filter(({ status }) => status !== 'ACTIVE').length);
      });
      const fleet = await rig.start('runFleet', { operations, requireApproval: true });
      await inPhase(fleet, 'awaiting-approval');
      rig.writeFile('rackhand.yaml', 'policies: { web: { select: { cloud: sandbox, kind: server, tags: [web] } } }');
      return async () => {
        await rig.run('freeze', { cloud: 'sandbox', reason: 'Quarter end' });
        await fleet.signal('approve');
        await inPhase(fleet, 'frozen');
        expect(mostDown).toBe(0);
        await rig.run('thaw', { cloud: 'sandbox' });
        expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 3 });
        expect([mostDown, servers.map(({ behaviour }) => behaviour.attempts('reboot'))]).toEqual([1, [1, 1, 1]]);
      };
    },
  });
});
