import { openSync } from 'node:fs';
import { userInfo } from 'node:os';
import { createInterface } from 'node:readline';
import { ReadStream } from 'node:tty';

let keyboard: ReadStream | undefined;

/** For a command whose standard input holds something else. */
export function askOnTerminal(): void {
  if (process.stderr.isTTY) keyboard = new ReadStream(openSync('/dev/tty', 'r'));
}

export function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no entry in /etc/passwd.
    return process.env.USER || `uid ${process.getuid?.()}`;
  }
}

export function requireTerminal(instead: string): void {
  if (!(keyboard ?? process.stdin).isTTY)
    throw new Error(`There is no terminal to ask on, so nothing was done. ${instead}`);
}

/** Anything but a yes is a no, the end of the input included. */
export async function confirm(question: string, signal?: AbortSignal): Promise<boolean> {
  process.stderr.write(`${question} Type yes to go on: `);
  for await (const answer of createInterface({ input: keyboard ?? process.stdin, signal }))
    return /^y(es)?$/i.test(answer.trim());
  process.stderr.write('\n');
  return false;
}
