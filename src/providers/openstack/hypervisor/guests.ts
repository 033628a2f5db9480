import { MINUTE } from '../../../contract/duration';
import type { GoalOf } from '../../../model/stored/goal';
import type { Call, LiveObservation } from '../../cloud';
import { reached, refuse, waitFor } from '../../next';
import { isResting, type Server } from '../compute/server';
import type { NovaReads } from './api';
import { mayNotMigrate } from './devices';
import { describeServer, isInTransit, obstacleOf, requireHost } from './server';
import { observeService, readService } from './services';

/** A server that has had no host for this long is stuck, and not on its way to one. */
const SCHEDULING_LIMIT_MS = 10 * MINUTE;
const NAMED_AT_MOST = 5;

/**
 * The reads are in the order in which a server arrives, so one that arrives between two is in the later one. The
 * service
 * comes last: it shows whether the cell answered, and a cell that does not has only empty lists.
 */
export async function planHostSettled(
  nova: NovaReads,
  { computeHost: host, disabledAt }: GoalOf<'computeHostSettled'>,
  call: Call,
): Promise<LiveObservation> {
  const unplaced = disabledAt ? await unplacedServers(nova, Date.parse(disabledAt), call) : [];
  const inTransit = await serversInTransit(nova, host, call);
  const listed = await nova.serversOn(host, call);
  const service = await readService(nova, host, call);

  const guests = listed.filter((server) => requireHost(server) === host);
  // Those that are busy would take up a turn with waiting.
  guests.sort((a, b) => Number(isResting(b)) - Number(isResting(a)));
  // Later this shows as a failed attempt, whose backoff gives another host time to come back.
  const isLastHost = !disabledAt && guests.length > 0 && !(await hasOtherHost(nova, host, call));
  const awaited = [...inTransit, ...unplaced];
  const highest = await nova.highestMicroversion();
  const doubtful = disabledAt ? guests.filter(mayNotMigrate) : [];
  // They go first and alone, so that a drain which fails for them has moved no other server.
  const due = doubtful.length > 0 ? doubtful : guests;

  function advance(): LiveObservation['next'] {
    const obstacle = (server: Server): string | undefined => obstacleOf(server, highest);
    const stuck = guests.filter(obstacle);
    if (stuck.length > 0) return refuse('Conflict', `Nova cannot migrate ${inWords(stuck, obstacle)} off ${host}.`);
    if (guests.length > 0 && service.state !== 'up') {
      return refuse('Conflict', `Compute service ${host} is down, so Nova cannot migrate ${inWords(guests)}.`);
    }
    if (isLastHost) {
      return refuse('NoCapacity', `There is no valid host for ${inWords(guests)}: no other is enabled and up.`);
    }
    if (guests.length > 0 || awaited.length === 0) return reached;
    return waitFor(`${inWords(awaited)}, which may be moving to or from ${host}`);
  }

  const next = advance();
  const { state, stamp, facts } = observeService(service, next);
  return {
    state: next.kind === 'wait' ? `${state}, ${awaited.length} in transit` : state,
    stamp,
    facts: {
      ...facts,
      guests: due.map(({ id, identity, status }) => ({ id, name: identity.name, stopped: status === 'SHUTOFF' })),
      guestCount: guests.length,
    },
    next,
  };
}

async function hasOtherHost(nova: NovaReads, host: string, call: Call): Promise<boolean> {
  const services = await nova.computeServices(undefined, call);
  return services.some((each) => each.host !== host && each.status === 'enabled' && each.state === 'up');
}

/** Nova shows a new server's host only once it has arrived, and it arrives despite a disable. */
async function unplacedServers(nova: NovaReads, disabledAt: number, call: Call): Promise<Server[]> {
  return (await nova.servers({ status: 'BUILD' }, call)).filter(({ host, identity }) => {
    const createdAt = Date.parse(identity.createdAt ?? '');
    return !host && createdAt <= disabledAt && Date.now() - createdAt < SCHEDULING_LIMIT_MS;
  });
}

/** An interrupted migration's record may stay open for ever, so its server has the last word. */
async function serversInTransit(nova: NovaReads, host: string, call: Call): Promise<Server[]> {
  const open = (await nova.migrations({ host }, call)).filter(({ ended }) => !ended);
  const ids = new Set(open.map(({ instance_uuid }) => instance_uuid));
  const servers = await Promise.all([...ids].map((id) => nova.server(id, call)));
  return servers.filter((server) => server !== undefined).filter(isInTransit);
}

function inWords(servers: Server[], detail = (server: Server): string | undefined => server.state): string {
  const named = servers.slice(0, NAMED_AT_MOST).map((server) => describeServer(server, detail(server)));
  return [...named, ...(servers.length > named.length ? [`${servers.length - named.length} more`] : [])].join(', ');
}
