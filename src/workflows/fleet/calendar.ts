import type { MaintenanceWindow } from '../../contract/maintenance-window';
import type { WindowState } from '../../model/maintenance-window';
import { timerMsUntil } from '../engine/clock';
import type { Context } from '../engine/context';
import { utc } from '../engine/details';
import { inBackground, pause } from '../engine/scopes';
import { checking } from './activities';

/** The maintenance window as it stands, and the fleet's one timer. Between two changes it costs nothing. */
export class Calendar {
  /** Absent until it has been worked out. */
  now?: WindowState;
  /** The time that was last given to `wakeAt` has come. */
  rang = false;
  private mustReadClock = false;
  private alarm?: { at: number; stop: () => void };

  constructor(
    private readonly context: Context,
    private readonly settings: { maintenanceWindow?: MaintenanceWindow; cooldown?: number },
  ) {
    if (!settings.maintenanceWindow) this.now = { open: true };
    this.timeHasPassed();
  }

  /** When the window next opens or closes. */
  get changesAt(): number | undefined {
    return this.now?.open ? this.now.closesAt : this.now?.opensAt;
  }

  /** The same for people. */
  get changes(): string | undefined {
    return this.now?.changes ?? (this.changesAt === undefined ? undefined : utc(this.changesAt));
  }

  get isStale(): boolean {
    return this.mustReadClock || this.windowHasChanged;
  }

  /** Undefined if only the next `refresh` can tell. */
  get presentTime(): number | undefined {
    return this.mustReadClock || this.context.clock.isRecorded ? undefined : this.context.clock.time;
  }

  private get windowHasChanged(): boolean {
    return !this.now || this.context.clock.time >= (this.changesAt ?? Infinity);
  }

  get isOpen(): boolean {
    return !this.windowHasChanged && this.now?.open === true;
  }

  get nextWindowAt(): string | undefined {
    return this.now?.open === false && this.now.opensAt ? new Date(this.now.opensAt).toISOString() : undefined;
  }

  /** Call it after each wait. */
  timeHasPassed(): void {
    const { maintenanceWindow, cooldown } = this.settings;
    if (maintenanceWindow || cooldown) this.mustReadClock = this.context.has('recordedTime');
  }

  async refresh(): Promise<void> {
    const { maintenanceWindow: window } = this.settings;
    if (this.mustReadClock) await this.context.clock.read();
    this.mustReadClock = false;
    if (window && this.windowHasChanged)
      this.now = await checking('Work out the maintenance window', (checks) =>
        checks.checkWindow({ window, now: this.context.clock.time }),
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
      await pause(timerMsUntil(at), `Until ${until}`);
      this.context.clock.reach(at);
      this.rang = true;
    });
    this.alarm = { at, stop };
  }
}
