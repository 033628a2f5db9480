import type { GoalOf } from '../../../model/stored/goal';
import { sentStep } from '../../../model/stored/observation';
import type { Call, LiveObservation, Read } from '../../cloud';
import { gone, noEffects, reached, refuse, step, waitFor } from '../../next';
import { isResting, type Server } from '../compute/server';
import type { Migration, NovaAdmin } from './api';
import { wayOf } from './devices';
import { describeServer, obstacleOf, requireHost } from './server';

const requests = {
  live: { 'os-migrateLive': { host: null, block_migration: 'auto' } },
  cold: { migrate: null },
};

type Verdict = Pick<LiveObservation, 'next' | 'failure'>;

/** A migration that is rolled back leaves a healthy server and no fault, so only a changed host counts. */
export async function planServerMoved(
  nova: NovaAdmin,
  { serverId, from }: GoalOf<'serverMoved'>,
  read: Read,
): Promise<LiveObservation> {
  const { server, latest } = await readServer(nova, serverId, read);
  if (!server) return gone(reached, { id: serverId });
  const sent = sentStep(read.sentSteps, 'migrate-live') ?? sentStep(read.sentSteps, 'migrate-cold');
  // The record comes after the reply, so the latest may be an earlier attempt's.
  const record = sent && sent.stamp !== revisionOf(latest) ? latest : undefined;
  const subject = describeServer(server);
  const obstacle = obstacleOf(server, await nova.highestMicroversion());

  function judge(server: Server): Verdict {
    if (!isResting(server)) return { next: waitFor(`${subject} to ${sent ? `leave ${from}` : 'settle'}`) };
    if (server.status === 'ERROR' && read.sentSteps.length > 0) return { next: refuseError(server) };
    // The source cleans up after the server has left it.
    if (record && !record.ended && server.status !== 'VERIFY_RESIZE') {
      return { next: waitFor(`the migration of ${subject} to end`) };
    }
    if (requireHost(server) !== from) return { next: reached };
    if (obstacle) {
      return { next: refuse('Conflict', `Nova cannot migrate ${describeServer(server, obstacle)} off ${from}.`) };
    }
    if (server.status === 'VERIFY_RESIZE') return { next: waitFor(`someone to confirm the resize of ${subject}`) };

    const way = wayOf(server);
    const next = step(`migrate-${way}`, `Migrate server ${serverId} off ${from} (${way})`, noEffects, (call) =>
      nova.act(serverId, requests[way], call),
    );
    const reason = record && `${subject} is still on ${from}: ${whyNotMoved(record)}`;
    return { next, failure: reason ? { id: revisionOf(record), reason } : undefined };
  }

  return { ...observeMigration(server, latest, record), ...judge(server) };
}

/** Until then the source is still needed, though it lists as empty. */
export async function planMigrationConfirmed(
  nova: NovaAdmin,
  { serverId, from }: GoalOf<'migrationConfirmed'>,
  call: Call,
): Promise<LiveObservation> {
  const { server, latest } = await readServer(nova, serverId, call);
  if (!server) return gone(reached, { id: serverId });
  // Confirming a resize is its owner's decision.
  const record = latest?.migration_type === 'migration' && latest.source_compute === from ? latest : undefined;

  function advance(server: Server): LiveObservation['next'] {
    const waiting = waitFor(`the cold migration of ${describeServer(server)} to end`);
    if (!isResting(server)) return waiting;
    if (server.status === 'ERROR') return refuseError(server);
    if (server.status !== 'VERIFY_RESIZE' || !record) return reached;
    // The server shows no sign of a confirmation that is under way.
    if (record.status !== 'finished') return waiting;
    return step('confirm-migration', `Confirm the cold migration of server ${serverId}`, noEffects, (write) =>
      nova.act(serverId, { confirmResize: null }, write),
    );
  }

  return { ...observeMigration(server, latest, record), next: advance(server) };
}

/** The record is read first, so a server is never judged by a migration that is newer than the read of it. */
async function readServer(nova: NovaAdmin, id: string, call: Call): Promise<{ server?: Server; latest?: Migration }> {
  const [latest] = await nova.migrations({ instance_uuid: id }, call);
  return { server: await nova.server(id, call), latest };
}

function observeMigration(server: Server, latest?: Migration, record?: Migration): Omit<LiveObservation, 'next'> {
  return {
    state: `${server.state}${server.host ? ` on ${server.host}` : ''}${record ? `, migration ${record.status}` : ''}`,
    message: server.fault,
    stamp: revisionOf(latest),
    facts: { exists: true, id: server.id, name: server.identity.name },
  };
}

/** IDs are unique only within a cell. */
function revisionOf(migration: Migration | undefined): string {
  return migration ? `migration ${migration.id} ${migration.created_at}` : 'no migration';
}

function whyNotMoved({ status, dest_compute: destination }: Migration): string {
  if (status === 'error' && !destination) return 'Nova found no valid host for it';
  return `its migration${destination ? ` to ${destination}` : ''} ended as "${status}"`;
}

/** Its guest may still run on either host, and resetting its state could make Nova stop it. */
function refuseError(server: Server): LiveObservation['next'] {
  const why = server.fault ? `: ${server.fault}` : '';
  return refuse('OperationFailed', `The migration left ${describeServer(server)} in ERROR${why}.`);
}
