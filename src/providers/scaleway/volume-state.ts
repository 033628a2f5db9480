import type { Refuse } from '../../model/stored/observation';
import { refuse } from '../next';
import type { Volume } from './resources';

/** Scaleway moves no change time when a volume starts to attach or detach, so the holders are part of the stamp. */
export function stampOf({ changedAt, holders }: Volume): string {
  return [changedAt, ...holders.map(({ status }) => status)].join(' ');
}

export function refuseIfVolumeLocked({ id, state }: Volume): Refuse | undefined {
  if (state !== 'locked') return undefined;
  return refuse('Protected', `Volume ${id} is locked by Scaleway; only its support can unlock it.`);
}

/** Block volumes plug into a running server. Any other kind is taken to live on the host. */
export function isLocal({ type }: Volume): boolean {
  return type !== 'sbs_volume' && type !== 'b_ssd';
}
