import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Two servers must not share a database. */
export function claim(folder: string, name: string): void {
  const pidFile = join(folder, `${name}.pid`);
  const owner = existsSync(pidFile) ? Number(readFileSync(pidFile, 'utf8')) : 0;
  if (owner > 0 && owner !== process.pid && isAlive(owner)) {
    throw new Error(`Process ${owner} already runs in ${folder}. Stop it, choose another --dir, or delete ${pidFile}.`);
  }
  mkdirSync(folder, { recursive: true });
  writeFileSync(pidFile, String(process.pid));
  process.once('exit', () => rmSync(pidFile, { force: true }));
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
