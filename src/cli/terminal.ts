import { scrub } from '../config/redaction';
import { oneLine, withControlsEscaped } from '../contract/text';

const styles = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, alarm: '1;97;41' };
const MAX_COLUMN_WIDTH = 48;

export type Style = keyof typeof styles;

/** Makes a command that reaches the same Temporal, for the user to paste. */
export type CommandLine = (...words: string[]) => string;

export const isTerminal = (): boolean => process.stdout.isTTY && process.env.TERM !== 'dumb';

export function styled(style: Style, text: string): string {
  return isTerminal() && !process.env.NO_COLOR ? `\x1b[${styles[style]}m${text}\x1b[0m` : text;
}

/** Somebody else's text, with no secret, line break or terminal escape in it. */
export function harmless(text: string): string {
  return oneLine(scrub(text), 2000);
}

/** JSON that is safe on a terminal too. */
export function jsonLine(value: unknown): string {
  return withControlsEscaped(JSON.stringify(value));
}

/** Words as a POSIX shell must be given them. */
export function shellCommand(...words: string[]): string {
  return words.map((word) => (/^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}

/** How the user calls this program, for a command that they are to paste. */
export function ownCommand(): string[] {
  return process.env.npm_command ? ['npx', 'rackhand'] : ['rackhand'];
}

/** Rows as lines, in columns. A very long cell pushes only its own row aside, and an empty column takes no room. */
export function aligned(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach(
      ({ length }, column) => (widths[column] = Math.max(widths[column] ?? 0, Math.min(length, MAX_COLUMN_WIDTH))),
    );
  }
  return rows.map((row) =>
    row
      .flatMap((cell, column) => (widths[column] ? cell.padEnd(widths[column]) : []))
      .join('  ')
      .trimEnd(),
  );
}

export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}
