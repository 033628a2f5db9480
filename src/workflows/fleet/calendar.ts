import type { MaintenanceWindow } from '../../contract/maintenance-window';
import type { WindowState } from '../../model/maintenance-window';
import { inBackground, pause } from '../engine/scopes';
import { checking } from './activities';

/** The maintenance window as it stands, and the fleet's one timer. Between two changes it costs nothing. */
export class Calendar {
  /** Absent until it has been worked out. */
  now?: WindowState;
  /** The time that was last given to `wakeAt` has come. */
  rang = false;
  private alarm?: { at: number; stop: () => void };

  constructor(private readonly window: MaintenanceWindow | undefined) {
    if (!window) this.now = { open: true };
  }

  /** When the window next opens or closes. */
  get changesAt(): number | undefined {
    return this.now?.open ? this.now.closesAt : this.now?.opensAt;
  }

  get isStale(): boolean {
    return !this.now || Date.now() >= (this.changesAt ?? Infinity);
  }

  get isOpen(): boolean {
    return !this.isStale && this.now?.open === true;
  }

  get nextWindowAt(): string | undefined {
    return this.now?.open === false && this.now.opensAt ? new Date(this.now.opensAt).toISOString() : undefined;
  }

  async refresh(): Promise<void> {
    const { window } = this;
    if (window)
      this.now = await checking('Work out the maintenance window', (checks) =>
        checks.checkWindow({ window, now: Date.now() }),
      );
  }

  /** Sets the timer to the earliest of these times, or stops it. */
  wakeAt(...times: (number | undefined)[]): void {
    const at = Math.min(...times.map((time) => time ?? Infinity));
    if (at === this.alarm?.at && !this.rang) return;
    this.alarm?.stop();
    this.alarm = undefined;
    this.rang = false;
    if (at === Infinity) return;
    const until =
      at !== this.changesAt ? 'a cooldown ends' : `the maintenance window ${this.now?.open ? 'closes' : 'opens'}`;
    const stop = inBackground(async () => {
      await pause(Math.max(at - Date.now(), 1), `Until ${until}`);
      this.rang = true;
    });
    this.alarm = { at, stop };
  }
}
