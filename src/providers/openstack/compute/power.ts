import { SECOND } from '../../../contract/duration';
import type { ServerPower } from '../../../model/stored/goal';
import { type Facts, sentStep } from '../../../model/stored/observation';
import type { LiveObservation, PerformableStep, Read } from '../../cloud';
import { CallFailure } from '../../errors';
import { gone, noEffects, reached, refuseUnseenReboot, showsReboot, step, waitFor } from '../../next';
import { refuseIfName } from './names';
import { failureOf, type InstanceAction, type Nova } from './nova';
import { isResting, observeServer, refuseInState, refuseLocked, refuseMissing, type Server } from './server';

const verbs = {
  start: { title: 'Start', past: 'started', from: ['SHUTOFF'], json: { 'os-start': null } },
  stop: { title: 'Stop', past: 'stopped', from: ['ACTIVE', 'ERROR'], json: { 'os-stop': null } },
  reboot: { title: 'Reboot', past: 'rebooted', from: ['ACTIVE'], json: { reboot: { type: 'SOFT' } } },
};

const OFF = ['SHUTOFF', 'SHELVED', 'SHELVED_OFFLOADED'];
/** The actions on record that make a stopped server run. */
const STARTS = ['start', 'reboot', 'unshelve', 'resume', 'unpause', 'rescue', 'restore'];
const LOG_REVISION = 'reboot ';
const STOPPED_BY = ' stopped by ';

type Verb = keyof typeof verbs;
type Verdict = Pick<LiveObservation, 'next' | 'failure'> & { stamp?: string };

export async function planServerPower(nova: Nova, goal: ServerPower, read: Read): Promise<LiveObservation> {
  const server = await nova.server(goal.serverId, read);
  const location = await nova.service.location();
  if (!server) {
    const misnamed = await refuseIfName(nova.service, 'server', goal.serverId, read);
    return gone(misnamed ?? refuseMissing('Server', goal.serverId), { id: goal.serverId, location });
  }
  const seen = observeServer(server, location);
  if (goal.offSince) seen.facts.sinceOff = await sinceOff(nova, server, goal.offSince, read);
  return { ...seen, ...(await judge(nova, server, goal, read)) };
}

/**
 * The stamp has Nova's own time of the stop, so the worker's clock plays no part. That counts whole seconds, so within
 * the second the order of the log tells which starts came before our stop.
 */
async function sinceOff(nova: Nova, server: Server, stamp: string, read: Read): Promise<Facts['sinceOff']> {
  const [revision = '', stopId] = stamp.split(STOPPED_BY);
  const stoppedAt = Date.parse(revision.split(' ')[1] ?? '');
  const actions = await nova.actions(server.id, read);
  if (!actions?.length || Number.isNaN(stoppedAt)) return server.revision === revision ? undefined : 'changed';
  const stop = stopId ? actions.findIndex((each) => each.request_id === stopId) : -1;
  const later = stop < 0 ? actions : actions.slice(0, stop);
  return later.some((each) => STARTS.includes(each.action) && timeOf(each) >= stoppedAt) ? 'started' : undefined;
}

async function judge(nova: Nova, server: Server, { power, force }: ServerPower, read: Read): Promise<Verdict> {
  const { status } = server;
  const untouched = read.sentSteps.length === 0;
  const isThere =
    power === 'off'
      ? OFF.includes(status)
      : status === 'ACTIVE' && (power === 'on' || !!sentStep(read.sentSteps, 'start'));
  if (server.locked && untouched && !isThere) return { next: refuseLocked(server) };
  if (!isResting(server)) return { next: waitFor(`server ${server.id} to settle from ${server.state}`) };
  const stopId = sentStep(read.sentSteps, 'stop')?.requestId;
  if (isThere) return { next: reached, stamp: server.revision + (stopId ? STOPPED_BY + stopId : '') };

  const verb = power === 'off' ? 'stop' : power === 'on' || status === 'SHUTOFF' ? 'start' : 'reboot';
  if (!verbs[verb].from.includes(status)) {
    const type = status === 'ERROR' && !untouched ? 'OperationFailed' : 'Conflict';
    return { next: refuseInState(server, `be ${verbs[verb].past}`, type) };
  }
  const verdict = await (verb === 'reboot'
    ? judgeReboot(nova, server, read, force)
    : judgeSwitch(nova, server, verb, read));
  return server.locked && verdict.next.kind === 'step' ? { next: refuseLocked(server) } : verdict;
}

/** A start or stop that fails leaves the server as it was, with no fault. Only the action's record tells. */
async function judgeSwitch(nova: Nova, server: Server, verb: Verb, read: Read): Promise<Verdict> {
  const sent = sentStep(read.sentSteps, verb);
  const record = sent && (await nova.actionOf(server.id, sent, read));
  const failure = sent && record?.message ? failureOf(sent, `the server is still ${server.status}`, record) : undefined;
  return { failure, next: stepOf(nova, server, verb) };
}

/**
 * A reboot can come and go within one tick of `updated`, which also moves for other reasons. So its revision is the
 * latest reboot on record, which moves exactly when one is accepted.
 */
async function judgeReboot(nova: Nova, server: Server, read: Read, force = false): Promise<Verdict> {
  const reboots = (await nova.actions(server.id, read))?.filter(({ action }) => action === 'reboot');
  const sent = sentStep(read.sentSteps, 'reboot');
  const next = stepOf(nova, server, 'reboot', force ? { reboot: { type: 'HARD' } } : undefined);
  if (!sent) return { stamp: reboots ? logRevision(reboots) : server.revision, next };

  // Only the log shows that a reboot failed, so it is read until the wait's `patienceMs` has passed.
  if (!reboots && !sent.unconfirmed && !sent.outwaited) return { stamp: sent.stamp, next };
  // The log may come and go, and only revisions of one kind can be compared.
  const byLog = sent.stamp.startsWith(LOG_REVISION);
  if (byLog && !reboots) {
    if (sent.outwaited && sent.seenUnderWay) return { stamp: sent.stamp, next: reached };
    throw new CallFailure(`Nova's action log, which tells if server ${server.id} was rebooted, cannot be read`);
  }
  const stamp = byLog && reboots ? logRevision(reboots) : server.revision;
  const ours = reboots?.find((entry) => sent.requestId !== undefined && entry.request_id === sent.requestId);
  if (!ours && !showsReboot(sent, stamp))
    return { stamp, next: refuseUnseenReboot(sent, `server ${server.id}`) ?? next };
  // A reboot whose reply was lost has no request ID. It has landed, so it is the latest on record.
  const isLatest = byLog ? stamp !== sent.stamp : sent.unconfirmed;
  const record = ours ?? (isLatest ? reboots?.[0] : undefined);
  if (record?.message) return { stamp, failure: failureOf(sent, 'the reboot failed', record), next };
  return { stamp, next: record && predates(server, record) ? waitFor(`server ${server.id} to reboot`) : reached };
}

function logRevision([latest]: InstanceAction[]): string {
  return `${LOG_REVISION}${latest?.request_id ?? latest?.start_time ?? 'none'}`;
}

/** Whether this observation of the server is from before the action began. */
function predates({ updated }: Server, action: InstanceAction): boolean {
  return Date.parse(updated ?? '') + SECOND < timeOf(action);
}

/** Actions' times are UTC, with no zone. */
function timeOf({ start_time }: InstanceAction): number {
  return Date.parse(`${start_time?.replace(/Z$/, '')}Z`);
}

function stepOf(nova: Nova, { id }: Server, verb: Verb, json = verbs[verb].json): PerformableStep {
  return step(verb, `${verbs[verb].title} server ${id}`, verb === 'start' ? noEffects : ['stop'], (call) =>
    nova.act(id, json, call),
  );
}
