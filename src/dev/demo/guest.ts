import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Moment } from './timeline';

// The operating system of a simulated server, kept in a file. As a program: guest.js VERB NAME.

export interface Guest {
  pending: string[];
  /** Each upgrade, with the packages that it installed. */
  upgrades: string[][];
  moments: Moment[];
}

export function readGuest(folder: string, name: string): Guest {
  return JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8')) as Guest;
}

export function writeGuest(folder: string, name: string, guest: Guest): void {
  writeFileSync(join(folder, `${name}.json`), JSON.stringify(guest));
}

/** Returns the exit status. */
function act(verb: string, name: string): number {
  const guest = readGuest('.', name);
  const note = (text: string): void => {
    guest.moments.push({ at: Date.now(), who: 'guest', text: `${name}: ${text}` });
    writeGuest('.', name, guest);
  };
  if (verb === 'upgrade') {
    const packages = guest.pending.splice(0);
    guest.upgrades.push(packages);
    note(`upgraded ${packages.join(', ')}`);
    return 0;
  }
  const isYes = verb === 'needs-reboot' ? guest.upgrades.flat().includes('linux-image') : guest.pending.length > 0;
  note(`${verb}? ${isYes ? 'yes' : 'no'}`);
  return isYes ? 0 : 1;
}

if (require.main === module) process.exitCode = act(process.argv[2] ?? '', process.argv[3] ?? '');
