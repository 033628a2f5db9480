import { Refusal } from '../../errors';
import { isResting, type Server } from '../compute/server';

const MOVABLE = ['ACTIVE', 'PAUSED', 'SHUTOFF'];

/** Empty if the server has none. */
export function requireHost({ id, host }: Server): string {
  if (host !== undefined) return host;
  throw new Refusal('Unauthorized', `Nova does not show the host of server ${id}; draining needs an administrator.`);
}

/** It may yet change hosts: an unconfirmed resize or cold migration can be reverted. */
export function isInTransit(server: Server): boolean {
  return !isResting(server) || server.status === 'VERIFY_RESIZE';
}

export function isImmovable(server: Server): boolean {
  return !isInTransit(server) && !MOVABLE.includes(server.status);
}

export function describeServer({ id, identity }: Server, state?: string): string {
  const details = [identity.name, state].filter(Boolean).join(', ');
  return `server ${id}${details && ` (${details})`}`;
}
