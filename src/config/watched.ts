import { statSync } from 'node:fs';
import { SECOND } from '../contract/duration';
import { codeOf, ConfigError } from './errors';

const ABSENT = 'absent';
const EMPTY = 'empty';
/** A search path has dozens of files that do not exist, so those are checked only this often. */
const SEARCH_GAP_MS = SECOND;

/** The files of the read under way, each with its revision. Reads are synchronous, so there is only one. */
let filesRead: Map<string, string> | undefined;

/** Call it before reading a file, so that what is made from it is made again when it changes. */
export function dependOn(path: string): void {
  if (filesRead && !filesRead.has(path)) filesRead.set(path, revisionOf(path));
}

/** A value made from files, and made again when one of them has changed. A fault leaves the last good value. */
export class Watched<Value> {
  value: Value;
  /** Why `value` is not what the files now say. */
  problem?: string;
  private files = new Map<string, string>();
  private searchedAt = performance.now();

  /** Throws what `read` throws. */
  constructor(private readonly read: (previous?: Value) => Value) {
    this.value = this.track(() => read());
  }

  /** Returns whether it read again, with or without success. */
  refresh(force = false): boolean {
    const searches = this.files.size === 1 || performance.now() - this.searchedAt >= SEARCH_GAP_MS;
    if (searches) this.searchedAt = performance.now();
    const changed = [...this.files].filter(([path, was]) => (searches || was !== ABSENT) && revisionOf(path) !== was);
    if (changed.length === 0 && !force) return false;
    const [emptied] = changed.find(([path, was]) => was !== ABSENT && revisionOf(path) === EMPTY) ?? [];
    if (emptied) {
      // Most programs empty a file before they write it.
      this.files.set(emptied, EMPTY);
      this.problem = `${emptied} is empty.`;
      return true;
    }
    try {
      this.value = this.track(() => this.read(this.value));
      this.problem = undefined;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      this.problem = error.message;
    }
    return true;
  }

  private track(read: () => Value): Value {
    const outer = filesRead;
    filesRead = this.files = new Map();
    try {
      return read();
    } finally {
      filesRead = outer;
    }
  }
}

/** Follows links, as Kubernetes updates a mounted file by repointing a link. */
function revisionOf(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return ABSENT;
    if (stats.size === 0) return EMPTY;
    return `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  } catch (error) {
    return codeOf(error) ?? 'unreadable';
  }
}
