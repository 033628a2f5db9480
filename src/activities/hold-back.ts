import { bareId } from '../contract/ids';
import { displaces } from '../model/freeze';
import type { WaitRequest } from '../model/stored/activities';
import type { Clearance, HoldBack } from '../model/stored/hold-back';
import type { Observation } from '../model/stored/observation';
import type { Clouds } from '../providers/registry';
import { findFreeze, recentFreeze } from './freeze/watch';
import { type Disrupted, lackOfRoom } from './room/last-check';

const WIND_DOWN_POLL_MS = 250;

/**
 * Asked just before a disruption is sent. Being inside the activity, the answer is fresh, adds no history event, and
 * binds the runs of every release.
 */
export async function holdBack(
  clouds: Clouds,
  request: Clearance & { cloud: string },
  disrupted: Disrupted[],
): Promise<HoldBack | undefined> {
  if (request.isUnderWay) return lackOfRoom(clouds, request, furtherMachines(request, disrupted));
  // A census takes time, so the freeze is read after it.
  const noRoom = await lackOfRoom(clouds, request, disrupted);
  const freeze = request.ignoreFreeze ? undefined : await findFreeze(clouds, cloudOf(request));
  return freeze ? { cause: 'freeze', freeze } : noRoom;
}

/** A drain that its pods' budgets block sends nothing for minutes, and must not keep its cordon through a freeze. */
export async function freezeOverBlocked(
  clouds: Clouds,
  request: WaitRequest,
  { next }: Observation,
): Promise<HoldBack | undefined> {
  if (!displaces(request.goal) || next.kind !== 'wait' || !next.blocked || passesFreeze(request)) return undefined;
  const freeze = await recentFreeze(clouds, cloudOf(request));
  return freeze && { cause: 'freeze', freeze };
}

/** Runs a step of many requests. Its `windDown` is aborted once there is a freeze, or that cannot be read. */
export async function untilFrozen<T>(
  clouds: Clouds,
  request: Clearance & { cloud: string },
  step: (windDown: AbortSignal) => Promise<T>,
): Promise<T> {
  const frozen = new AbortController();
  const stop = (): void => frozen.abort();
  const look = (): void => void findFreeze(clouds, cloudOf(request)).then((freeze) => freeze && stop(), stop);
  const timer = passesFreeze(request) ? undefined : setInterval(look, WIND_DOWN_POLL_MS);
  return step(frozen.signal).finally(() => clearInterval(timer));
}

function furtherMachines({ alreadyOut }: Clearance, disrupted: Disrupted[]): Disrupted[] {
  return alreadyOut ? disrupted.filter(({ machine }) => !alreadyOut.includes(bareId(machine.id))) : [];
}

function passesFreeze({ isUnderWay = false, ignoreFreeze = false }: Clearance): boolean {
  return isUnderWay || ignoreFreeze;
}

function cloudOf({ ownCloud, cloud }: Clearance & { cloud: string }): string {
  return ownCloud ?? cloud;
}
