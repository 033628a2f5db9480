// For activities only: the rules of a time zone can change between a workflow's replays.
import { DateTime, IANAZone } from 'luxon';
import { DAY, MINUTE } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { type MaintenanceWindow, WEEKDAYS } from '../contract/maintenance-window';

const MINUTES_PER_DAY = DAY / MINUTE;
/** A weekly window that the clocks jump over opens a week later. */
const HORIZON_MS = 15 * DAY;

/** In epoch milliseconds. A window that is always open has neither time. */
export interface WindowState {
  open: boolean;
  /** The end of the present window, or else of the next. */
  closesAt?: number;
  /** The next opening after now. */
  opensAt?: number;
  /** When it next opens or closes, for people and in its own zone. Older histories lack it. */
  changes?: string;
}

/**
 * A window is open exactly while the local clock shows a time inside it. When clocks change, it lacks the times that
 * they skip, and has twice those that they repeat.
 */
export function windowAt({ days, timeZone, ...times }: MaintenanceWindow, now: number): WindowState {
  const zone = IANAZone.create(timeZone);
  if (!zone.isValid) throw new Refusal('InvalidInput', `This worker does not know the time zone "${timeZone}".`);
  const [from, to] = [minutesOf(times.from), minutesOf(times.to)];
  const opensOn = (weekday: number): boolean => days?.some((day) => day === WEEKDAYS.at(weekday - 1)) ?? true;
  const clockAt = (time: number): { weekday: number; minutes: number } => {
    const { weekday, hour, minute } = DateTime.fromMillis(time, { zone });
    return { weekday, minutes: hour * 60 + minute };
  };

  const isOpen = (time: number): boolean => {
    const { weekday, minutes } = clockAt(time);
    if (from < to) return minutes >= from && minutes < to && opensOn(weekday);
    return minutes >= from ? opensOn(weekday) : minutes < to && opensOn(weekday - 1);
  };

  /** When the clock next shows `from` or `to`, or jumps. */
  const nextEdge = (time: number): number => {
    const { minutes } = clockAt(time);
    const ahead = [from, to].map((edge) => (edge - minutes + MINUTES_PER_DAY) % MINUTES_PER_DAY || MINUTES_PER_DAY);
    const offset = zone.offset(time);
    let edge = time + Math.min(...ahead) * MINUTE;
    while (zone.offset(edge - MINUTE) !== offset) edge -= MINUTE;
    return edge;
  };

  const nextTime = (open: boolean, after: number): number | undefined => {
    for (let time = nextEdge(after); time < after + HORIZON_MS; time = nextEdge(time)) {
      if (isOpen(time) === open) return time;
    }
    return undefined;
  };

  const minute = now - (now % MINUTE);
  const open = isOpen(minute);
  const first = nextTime(!open, minute);
  const second = first === undefined ? undefined : nextTime(open, first);
  return open ? { open, closesAt: first, opensAt: second } : { open, opensAt: first, closesAt: second };
}

/** Such as "Sat 2027-01-02 22:00 in Europe/Paris". */
export function nextChangeOf({ open, opensAt, closesAt }: WindowState, zone: string): string | undefined {
  const time = open ? closesAt : opensAt;
  if (time === undefined) return undefined;
  return `${DateTime.fromMillis(time, { zone, locale: 'en' }).toFormat('ccc yyyy-MM-dd HH:mm')} in ${zone}`;
}

function minutesOf(time: string): number {
  return Number(time.slice(0, 2)) * 60 + Number(time.slice(3));
}
