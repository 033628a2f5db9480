import { join } from 'node:path';
import type { Input } from '../../operations/schemas';
import { readGuest, writeGuest } from './guest';
import type { Story } from './stories';

const onGuest = (verb: string): object => ({ exec: [process.execPath, join(__dirname, 'guest.js'), verb, '{name}'] });

/** A real site has `ssh` scripts here. */
export const PATCH_SETTINGS = {
  commands: { upgrade: onGuest('upgrade') },
  checks: { 'needs-patching': onGuest('needs-patching'), 'needs-reboot': onGuest('needs-reboot') },
};

export const patchRound: Story = {
  title: 'The patch round (Nova)',
  moral: 'Only the servers with updates are patched, one at a time, and only the one with a new kernel is rebooted.',
  stage({ openstack: { nova }, journal }, folder) {
    const servers = [[], ['openssl'], ['linux-image']].map((pending, index) => {
      const server = nova.addServer({ name: `app-${index + 1}`, tags: ['role=app'] });
      writeGuest(folder, server.name, { pending, upgrades: [], moments: [] });
      return server;
    });
    const input: Input<'runFleet'> = {
      select: { cloud: 'sandbox', kind: 'server', tags: ['role=app'] },
      each: {
        workflow: 'maintainMachine',
        input: { onlyIf: 'needs-patching', run: ['upgrade'], rebootIf: 'needs-reboot' },
      },
      concurrency: 1,
    };
    return {
      operations: [{ workflow: 'runFleet', input }],
      cast: () => Object.fromEntries(servers.map(({ id, name }) => [id, name])),
      moments: () => servers.flatMap(({ name }) => readGuest(folder, name).moments),
      outcome: 'completed',
      claims: () => ({
        'app-2 and app-3 were upgraded once, and app-1 was left alone':
          servers.map(({ name }) => readGuest(folder, name).upgrades.length).join() === '0,1,1',
        'only app-3 was rebooted': servers.map(({ id }) => journal.acceptedWrites(id).length).join() === '0,0,1',
      }),
    };
  },
};
