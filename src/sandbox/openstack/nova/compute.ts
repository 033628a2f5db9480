import type { Core } from '../../core';
import type { Volume, Volumes } from '../cinder/volumes';
import type { InstanceAction, Job, Mapping, Server, ServerState } from './server';
import type { Servers } from './servers';

const DISCONNECT_TRIES = 3;

export type PowerAction = 'stop' | 'start' | 'reboot';

/** The compute host: carries out what the API has accepted, one job at a time for each server. */
export class Compute {
  constructor(
    private readonly core: Core,
    private readonly servers: Servers,
    private readonly volumes: Volumes,
  ) {}

  spawn(server: Server, requestId: string): void {
    this.enqueue(server, 'create', requestId, (done) =>
      server.behaviour.run('spawn', (failed) => {
        server.launched = !failed;
        const outcome = failed ? errorState('Build of instance aborted') : ({ status: 'ACTIVE', power: 'on' } as const);
        if (server.taskState === 'spawning') this.servers.update(server.id, { taskState: null, ...outcome }, 'spawn');
        done(failed);
      }),
    );
  }

  delete(server: Server, requestId: string, force: boolean): void {
    if (server.hostDown) return this.servers.remove(server.id, 'delete');
    if (server.status === 'DELETED' || (server.taskState === 'deleting' && server.jobs.length > 0)) return;
    const { reclaimMs = this.servers.reclaimMs } = server;
    if (!force && reclaimMs > 0 && server.launched) return this.softDelete(server, requestId, reclaimMs);

    this.servers.update(server.id, { taskState: 'deleting' }, 'delete');
    this.enqueue(server, 'delete', requestId, (done) =>
      server.behaviour.run('destroy', (failed) => {
        if (failed) {
          this.servers.update(server.id, errorState('The hypervisor failed to destroy the instance'), 'delete');
        } else {
          this.servers.destroy(server, 'delete');
          server.behaviour.run('purge', () => this.servers.remove(server.id, 'delete'));
        }
        done(failed);
      }),
    );
  }

  changePower(server: Server, action: PowerAction, requestId: string, hard = false): void {
    const taskState = { stop: 'powering-off', start: 'powering-on', reboot: hard ? 'rebooting_hard' : 'rebooting' }[
      action
    ];
    const before = { status: server.status, power: server.power };
    const after =
      action === 'stop' ? ({ status: 'SHUTOFF', power: 'off' } as const) : ({ status: 'ACTIVE', power: 'on' } as const);
    const status = action === 'reboot' ? (hard ? 'HARD_REBOOT' : 'REBOOT') : server.status;
    this.servers.update(server.id, { status, taskState }, action);
    this.enqueue(server, action, requestId, (done) =>
      server.behaviour.run(action, (failed) => {
        // A delete that arrived meanwhile has taken over the task state.
        if (server.taskState === taskState) {
          if (action === 'reboot' && !failed) this.servers.update(server.id, { power: 'off' }, action);
          this.servers.update(server.id, { ...(failed ? before : after), taskState: null }, action);
        }
        done(failed);
      }),
    );
  }

  attach(server: Server, mapping: Mapping, requestId: string): void {
    const { volume } = mapping;
    volume.reservations.set(server.id, mapping.id);
    this.volumes.setStatus(volume.id, 'reserved', 'attach');
    this.enqueue(server, 'attach_volume', requestId, (done) => {
      const finish = (failed: boolean): void => {
        if (failed || server.gone) {
          server.mappings.delete(volume.id);
          volume.reservations.delete(server.id);
          this.volumes.settle(volume, 'attach rolled back');
        } else {
          this.servers.completeAttachment(server, mapping, 'attach');
        }
        done(failed);
      };
      volume.behaviour.run('connect', (failed) => {
        if (failed) return finish(true);
        this.volumes.setStatus(volume.id, 'attaching', 'attach');
        server.behaviour.run('attach', finish);
      });
    });
  }

  detach(server: Server, volume: Volume, requestId: string): void {
    this.volumes.setStatus(volume.id, 'detaching', 'detach');
    this.enqueue(server, 'detach_volume', requestId, (done) =>
      server.behaviour.run('detach', (failed) => {
        if (!failed) return this.disconnect(server, volume, DISCONNECT_TRIES, done);
        this.volumes.settle(volume, 'detach rolled back');
        done(true);
      }),
    );
  }

  /** Naming a device needs the server's lock, so an attach request waits for the attachment that is under way. */
  async waitForTurn(server: Server): Promise<void> {
    const [running] = server.jobs;
    if (running?.action.action.endsWith('_volume')) await new Promise<void>((resolve) => running.blocked.push(resolve));
  }

  private disconnect(server: Server, volume: Volume, triesLeft: number, done: (failed: boolean) => void): void {
    volume.behaviour.run('disconnect', (failed) => {
      if (failed) return triesLeft > 1 ? this.disconnect(server, volume, triesLeft - 1, done) : done(true);
      server.mappings.delete(volume.id);
      volume.behaviour.run('release', (stuck) => {
        this.servers.endAttachment(server, volume, 'detach');
        if (stuck) this.volumes.setStatus(volume.id, 'reserved', 'detach');
        else this.volumes.settle(volume, 'detach');
        done(false);
      });
    });
  }

  private softDelete(server: Server, requestId: string, reclaimMs: number): void {
    this.servers.update(server.id, { taskState: 'soft-deleting' }, 'delete');
    this.enqueue(server, 'delete', requestId, (done) =>
      server.behaviour.run('softDelete', () => {
        if (server.taskState === 'soft-deleting') {
          this.servers.update(server.id, { status: 'SOFT_DELETED', taskState: null, power: 'off' }, 'delete');
          this.reclaimLater(server, requestId, reclaimMs);
        }
        done(false);
      }),
    );
  }

  private reclaimLater(server: Server, requestId: string, reclaimMs: number): void {
    if (reclaimMs === Infinity) return;
    this.core.scheduler.after(reclaimMs, () => {
      if (server.status === 'SOFT_DELETED') this.delete(server, requestId, true);
    });
  }

  private enqueue(server: Server, name: string, requestId: string, work: Job['work']): void {
    const action: InstanceAction = {
      action: name,
      requestId,
      startedAt: Date.now(),
      updatedAt: Date.now(),
      result: null,
    };
    server.actions.unshift(action);
    if (server.jobs.push({ action, work, blocked: [] }) === 1) this.runFirstJob(server);
  }

  private runFirstJob(server: Server): void {
    const [job] = server.jobs;
    job?.work((failed) => {
      job.action.result = failed ? 'Error' : 'Success';
      job.action.updatedAt = Date.now();
      server.jobs.shift();
      for (const resume of job.blocked) resume();
      this.runFirstJob(server);
    });
  }
}

function errorState(message: string): Partial<ServerState> {
  return { status: 'ERROR', taskState: null, fault: { message, at: Date.now() } };
}
