import type { WorkflowHandle } from '@temporalio/client';
import type { Fault, FaultMatch } from '../../src/sandbox';
import type { Server, ServerSpec, Volume, VolumeSpec } from '../../src/sandbox/scaleway';
import { quickRetry, type Rig } from './rig';

/** One new Scaleway server of a rig, and short ways to act on it and to see what it went through. */
export class Scene {
  readonly server: Server;
  readonly id: string;

  constructor(
    private readonly rig: Rig,
    spec: ServerSpec = {},
  ) {
    this.server = rig.sandbox.scaleway.addServer(spec);
    this.id = this.server.id;
  }

  local(spec?: VolumeSpec) {
    return this.rig.sandbox.scaleway.addVolume({ type: 'l_ssd', ...spec });
  }

  block(spec?: VolumeSpec) {
    return this.local({ type: 'sbs_volume', ...spec });
  }

  start(workflow: string, input: object = {}) {
    return this.rig.start(workflow, { cloud: 'scaleway', serverId: this.id, retry: quickRetry, ...input });
  }

  async run(workflow: string, input?: object) {
    return (await this.start(workflow, input)).result();
  }

  attach(volume: Volume, input?: object) {
    return this.start('attachVolume', { volumeId: volume.id, allowDowntime: true, ...input });
  }

  detach(volume: Volume, input?: object) {
    return this.start('detachVolume', { volumeId: volume.id, allowDowntime: true, ...input });
  }

  /** Starts attachments one after the other, and waits until all are in the lock's queue. */
  async enqueue(volumes: Volume[], input?: object) {
    const handles = [];
    for (const volume of volumes) handles.push(await this.attach(volume, input));
    await this.queued(...handles);
    return handles;
  }

  queued(...handles: WorkflowHandle[]) {
    return this.rig.queue(this.id, ({ holder, waiting }) =>
      handles.every(({ workflowId }) => [holder, ...waiting].some((entry) => entry?.workflowId === workflowId)),
    );
  }

  get lock() {
    return this.rig.lock(this.id);
  }

  /** Keeps the next request for this action open, before the simulator sees it. */
  holdRequest(action: string) {
    return this.rig.sandbox.faults.hold(this.matching(action));
  }

  inject(action: string, fault: Fault, times = 1) {
    return this.rig.sandbox.faults.inject({ ...this.matching(action), times }, fault);
  }

  has(volume: Volume) {
    return Object.values(this.server.volumes).includes(volume.id);
  }

  /** The writes that the server accepted, such as `poweroff`, `attach` and `delete`. */
  get actions() {
    const writes = this.rig.sandbox.journal.acceptedWrites().filter(({ path }) => path.includes(this.id));
    return writes.map(({ notes, method }) => notes.action ?? method.toLowerCase());
  }

  /** The volumes that writes were sent for, in order of arrival. */
  get volumesSent() {
    const writes = this.rig.sandbox.journal.requests({ path: this.id, write: true });
    return writes.flatMap(({ body }) => (body as { volume_id?: string } | undefined)?.volume_id ?? []);
  }

  get power() {
    const { stops, starts } = this.rig.sandbox.scaleway.powerHistory(this.id);
    return { state: this.rig.sandbox.scaleway.server(this.id)?.state ?? 'gone', stops, starts };
  }

  private matching(action: string): FaultMatch {
    return {
      path: this.id,
      write: true,
      where: ({ method, path, body }) =>
        method.toLowerCase() === action ||
        path.endsWith(`/${action}-volume`) ||
        (body as { action?: string } | undefined)?.action === action,
    };
  }
}

export function resultsOf(handles: WorkflowHandle[]) {
  return Promise.all(handles.map((handle) => handle.result()));
}

export async function outcomesOf(handles: WorkflowHandle[]) {
  return (await resultsOf(handles)).map(({ outcome }) => outcome);
}

export async function stateOf(handle: WorkflowHandle) {
  return (await handle.describe()).status.name;
}
