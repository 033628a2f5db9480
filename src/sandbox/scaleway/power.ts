import type { Inventory } from './inventory';
import { isBlock, type Server, type ServerOperation } from './model';

export const ACTIONS = ['poweron', 'poweroff', 'stop_in_place', 'reboot', 'terminate', 'backup'] as const;
export type Action = (typeof ACTIONS)[number];

/** Takes a server through an accepted action, and says at the end whether it worked. */
export function perform(inventory: Inventory, server: Server, action: Action, done: (worked: boolean) => void): void {
  // A termination cannot be turned into a standby: its disks are already going.
  if (server.stateDetail === 'terminating') return done(false);
  const before = server.state === 'stopped in place' ? server.state : 'running';
  const settle = (state: string, worked = true): void => {
    inventory.setServerState(server, state, worked ? action : `${action} failed`);
    done(worked);
  };
  const step = (operation: ServerOperation, detail: string, next: () => void, undo?: () => void): void => {
    server.cancelTransition?.();
    inventory.setServerState(server, operation === 'start' ? 'starting' : 'stopping', action, detail);
    server.cancelTransition = server.behaviour.run(operation, (failed) => {
      if (!failed) return next();
      undo?.();
      settle(operation === 'start' ? 'stopped' : before, false);
    });
  };

  switch (action) {
    case 'poweron':
      return step('start', server.stateDetail || 'allocating node', () => settle('running'));
    case 'poweroff':
      return step('stop', 'stopping', () => settle('stopped'));
    case 'stop_in_place':
      return step('stop', 'stopping in place', () => settle('stopped in place'));
    case 'reboot':
      return step('stop', 'rebooting', () => step('start', 'rebooting', () => settle('running')));
    case 'backup':
      return done(true);
    case 'terminate': {
      const doomed = inventory.volumesOf(server).filter((volume) => !isBlock(volume));
      const mark = (state: string): void => doomed.forEach((volume) => inventory.setVolumeState(volume, state, action));
      const destroy = (): void => {
        for (const volume of doomed) inventory.removeVolume(volume, action);
        inventory.removeServer(server, action);
        done(true);
      };
      mark('deleting');
      return step('terminate', 'terminating', destroy, () => mark('available'));
    }
  }
}
