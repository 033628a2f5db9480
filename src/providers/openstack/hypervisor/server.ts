import { Refusal } from '../../errors';
import { isResting, type Server } from '../compute/server';
import { deviceObstacle } from './devices';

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

/** Why Nova cannot migrate it, for `describeServer`. `highest` is Nova's highest microversion. */
export function obstacleOf(server: Server, highest: number | undefined): string | undefined {
  if (isInTransit(server)) return undefined;
  return MOVABLE.includes(server.status) ? deviceObstacle(server, highest) : server.state;
}

export function describeServer({ id, identity }: Server, state?: string): string {
  const details = [identity.name, state].filter(Boolean).join(', ');
  return `server ${id}${details && ` (${details})`}`;
}
