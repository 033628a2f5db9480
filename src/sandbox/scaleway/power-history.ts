import type { Journal } from '../core';

export interface PowerHistory {
  /** How often the server began to stop, reboots and terminations included. */
  stops: number;
  /** How often it began to start, whether or not it got there. */
  starts: number;
  /** From leaving `running` until it ran again, was gone, or now. */
  downtimeMs: number;
}

export function powerHistory(journal: Journal, serverId: string): PowerHistory {
  const history = { stops: 0, starts: 0, downtimeMs: 0 };
  let downSince: number | undefined;
  for (const { from, to, at } of journal.changes(serverId, 'state')) {
    if (from !== null && to === 'stopping') history.stops++;
    if (from !== null && to === 'starting') history.starts++;
    if (from === 'running') downSince = at;
    if (downSince !== undefined && (to === 'running' || to === null)) {
      history.downtimeMs += at - downSince;
      downSince = undefined;
    }
  }
  if (downSince !== undefined) history.downtimeMs += Date.now() - downSince;
  return history;
}
