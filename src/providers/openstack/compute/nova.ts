import { z } from 'zod';
import type { ProviderFailure, SentStep } from '../../../model/stored/observation';
import type { Call, Receipt } from '../../cloud';
import { AttemptFailure, unlessFailed, unlessRefused } from '../../errors';
import type { Reply } from '../../http/reply';
import type { SharedReads } from '../../shared-reads';
import { errorOf, faultOf, isNotFound } from '../faults';
import type { Service } from '../service';
import { serversOfAllCells } from './cells';
import { sharedCollection } from './collection';
import { byVolume, type Server, serverRow } from './server';

const action = z.object({
  action: z.string(),
  request_id: z.string().nullish(),
  message: z.string().nullish(),
  start_time: z.string().nullish(),
});
const actionList = z.object({ instanceActions: z.array(action) });
const attachmentList = z.object({
  volumeAttachments: z.array(z.object({ volumeId: z.string(), delete_on_termination: z.boolean().nullish() })),
});

/** Refusals that no later try gets past. */
const PERMANENT = /not support|only supported|availability.zone|root device/i;

/** Nova's record of one request on a server. `message` is set only if it failed. */
export type InstanceAction = z.output<typeof action>;

export class Nova {
  private readonly reads: SharedReads<Server>;
  private holders?: Promise<Map<string, string[]>>;

  constructor(readonly service: Service) {
    this.reads = sharedCollection(service, 'server', serverRow);
  }

  /** Undefined only on Nova's own not-found. */
  server(id: string, call: Call): Promise<Server | undefined> {
    return this.reads.read(id, call);
  }

  allServers(call: Call, allProjects = false): Promise<Server[]> {
    return serversOfAllCells(this.service, allProjects, call);
  }

  /** Nova cannot be asked about one volume, so this lists every server. Callers share the listing, and none aborts it. */
  serversByVolume(): Promise<Map<string, string[]>> {
    return (this.holders ??= unlessRefused(this.allServers({ purpose: 'act' }), 'Unsupported')
      .then((servers = []) => byVolume(servers))
      .finally(() => (this.holders = undefined)));
  }

  /** Newest first. Undefined where the cloud does not show them, or fails to. */
  async actions(serverId: string, call: Call): Promise<InstanceAction[] | undefined> {
    const reply = await this.explanation(['servers', serverId, 'os-instance-actions'], call);
    return reply?.ok ? reply.match(actionList)?.instanceActions : undefined;
  }

  /** The record of a step that we sent, if its reply came and the cloud shows it. */
  async actionOf(serverId: string, { requestId }: SentStep, call: Call): Promise<InstanceAction | undefined> {
    if (requestId === undefined) return undefined;
    return (await this.actions(serverId, call))?.find((entry) => entry.request_id === requestId);
  }

  /** Nova makes this entry before it accepts an attach, and drops it when the attach fails. Undefined if it won't say. */
  async hasAttachment(serverId: string, volumeId: string, call: Call): Promise<boolean | undefined> {
    const reply = await this.explanation(['servers', serverId, 'os-volume_attachments', volumeId], call);
    if (reply && (isNotFound(reply, serverId) || isNotFound(reply, volumeId))) return false;
    return reply?.ok ? true : undefined;
  }

  /** For a cloud whose servers do not name their volumes. Undefined if it does not offer this either. */
  async attachedVolumes(serverId: string, call: Call): Promise<Server['volumes']> {
    const path = ['servers', serverId, 'os-volume_attachments'];
    const reply = await this.service.send({ method: 'GET', path }, call);
    // A server that has just gone is for the next observation to find.
    if (reply.notOffered && !isNotFound(reply, serverId)) return undefined;
    const listed = reply.orThrow(errorOf).match(attachmentList);
    return listed?.volumeAttachments.map((entry) => ({
      id: entry.volumeId,
      deleteOnTermination: entry.delete_on_termination ?? undefined,
    }));
  }

  async delete(id: string, force: boolean, call: Call): Promise<Receipt> {
    const reply = await (force
      ? this.service.send({ method: 'POST', path: ['servers', id, 'action'], json: { forceDelete: null } }, call)
      : this.service.send({ method: 'DELETE', path: ['servers', id] }, call));
    return isNotFound(reply, id) ? { requestId: reply.requestId } : receiptOf(reply);
  }

  async act(id: string, json: object, call: Call): Promise<Receipt> {
    return receiptOf(await this.service.send({ method: 'POST', path: ['servers', id, 'action'], json }, call));
  }

  async attach(serverId: string, volume: { id: string; multiattach: boolean }, call: Call): Promise<Receipt> {
    const path = ['servers', serverId, 'os-volume_attachments'];
    const json = { volumeAttachment: { volumeId: volume.id } };
    return attachmentReceiptOf(await this.service.send({ method: 'POST', path, json }, call), volume.multiattach);
  }

  async detach(serverId: string, volume: { id: string; multiattach: boolean }, call: Call): Promise<Receipt> {
    const path = ['servers', serverId, 'os-volume_attachments', volume.id];
    return attachmentReceiptOf(await this.service.send({ method: 'DELETE', path }, call), volume.multiattach);
  }

  /** Clears the delete-on-termination mark. Before 2.85 this same request would be a swap of volumes. */
  async keep(serverId: string, volumeId: string, call: Call): Promise<Receipt> {
    const path = ['servers', serverId, 'os-volume_attachments', volumeId];
    const json = { volumeAttachment: { volumeId, delete_on_termination: false } };
    return receiptOf(await this.service.send({ method: 'PUT', path, json }, call));
  }

  private explanation(path: string[], call: Call): Promise<Reply | undefined> {
    return unlessFailed(this.service.send({ method: 'GET', path }, call));
  }
}

/** The failure of a step that Nova accepted. `what` says what was seen; the action's record may say why. */
export function failureOf(sent: SentStep, what: string, record?: InstanceAction): ProviderFailure {
  const why = record?.message ? ` (Nova's ${record.action} action ended with "${record.message}")` : '';
  return { id: `${sent.name} ${sent.requestId ?? sent.stamp}`, reason: `${what}${why}` };
}

function attachmentReceiptOf(reply: Reply, multiattach: boolean): Receipt {
  const reason = faultOf(reply)?.message;
  if (reply.status !== 400 || reason === undefined) return receiptOf(reply);
  // Another server's work on a shared volume is refused with the same status as a bad request.
  throw multiattach && !PERMANENT.test(reason) ? reply.busy(reason) : reply.refusal('Conflict', reason);
}

export function receiptOf(reply: Reply): Receipt {
  if (reply.ok) return { requestId: reply.requestId };
  const reason = faultOf(reply)?.message;
  if (reason !== undefined && reply.status === 409) {
    if (/\bis locked\b/i.test(reason)) throw reply.refusal('Protected', reason);
    // The next observation tells a passing state from a lasting one.
    if (!PERMANENT.test(reason)) throw reply.busy(reason);
  }
  if (reason !== undefined && [403, 413].includes(reply.status) && /quota|maximum|exceed/i.test(reason)) {
    throw new AttemptFailure('NoCapacity', reply.describe(reason), reply.requestId);
  }
  throw reply.error(reason);
}
