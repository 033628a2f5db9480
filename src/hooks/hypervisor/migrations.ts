import { isCancellation } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import type { Guest } from '../../model/stored/hypervisor';
import type { Observation } from '../../model/stored/observation';
import { withoutFullStop } from '../../model/ui-text';
import { refusalOrRethrow } from '../../workflows/engine/failures';
import { stopIfCancelled } from '../../workflows/engine/scopes';
import type { HookRun } from '../run';

/** Nova runs one live migration per host unless told otherwise, and queues the rest. */
const AT_ONCE = 3;

/** The migrations that one `hypervisor` hook asks for. */
export class Migrations {
  /** Servers whose cold migration this run has asked for and not yet confirmed. */
  private readonly unconfirmed = new Set<string>();
  /** The latest observation of each server that is being moved. */
  private readonly moving = new Map<string, Observation>();

  constructor(
    private readonly run: HookRun,
    private readonly cloud: string,
  ) {}

  /** Once a server cannot be moved, no other begins, and those under way are waited for. */
  async moveAll(guests: Guest[], from: string): Promise<void> {
    const queue = [...guests];
    const errors: unknown[] = [];
    const lane = async (): Promise<void> => {
      for (let guest = queue.shift(); guest && errors.length === 0; guest = queue.shift()) {
        await this.move(guest.id, from).catch((error: unknown) => errors.push(error));
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, lane));
    if (errors.length === 0) return;
    await stopIfCancelled();
    const reasons = errors.map((error) => withoutFullStop(refusalOrRethrow(error).message));
    throw new Refusal('OperationFailed', reasons.join('; '));
  }

  /** A live migration ends by itself, but a cold one would leave its server in `VERIFY_RESIZE`. */
  async confirmAbandoned(from: string): Promise<void> {
    for (const serverId of this.unconfirmed) {
      const goal = { kind: 'migrationConfirmed', serverId, from } as const;
      await this.run.reach(goal, { phase: 'after-hooks', cloud: this.cloud, countsAlone: true });
      this.forget(serverId);
    }
  }

  private async move(serverId: string, from: string): Promise<void> {
    const { run, moving } = this;
    const options = {
      phase: 'before-hooks',
      cloud: this.cloud,
      countsAlone: true,
      judge: (observation: Observation) => void moving.set(serverId, observation),
    } as const;
    const beforeWrite = ({ next }: Observation): void => {
      const isCold = next.kind === 'step' && next.name === 'migrate-cold';
      if (isCold) this.unconfirmed.add(serverId);
      const note = isCold ? 'may need its cold migration confirmed' : 'may still be migrating';
      run.leftBehind.set(`migration ${serverId}`, `server ${serverId} ${note}`);
    };
    try {
      await run.reach({ kind: 'serverMoved', serverId, from }, { ...options, beforeWrite }).catch((error: unknown) => {
        // Only an interrupted migration may go on.
        if (!isCancellation(error)) this.forget(serverId);
        throw error;
      });
      if (this.unconfirmed.has(serverId)) {
        await run.reach({ kind: 'migrationConfirmed', serverId, from }, options);
      }
      this.forget(serverId);
    } finally {
      moving.delete(serverId);
      this.showOneThatIsLeft();
    }
  }

  private forget(serverId: string): void {
    this.unconfirmed.delete(serverId);
    this.run.leftBehind.delete(`migration ${serverId}`);
  }

  /** The status has room for one server, and a timeout must name one that holds the drain up. */
  private showOneThatIsLeft(): void {
    for (const { next, state, message } of this.moving.values()) {
      if (next.kind !== 'wait') continue;
      this.run.show({
        activity: `Waiting for ${next.for}`,
        providerState: state,
        providerMessage: message,
      });
    }
  }
}
