import { stripVTControlCharacters } from 'node:util';
import { echoesOf } from '../../config/echoes';
import { MASK, scrub } from '../../config/redaction';
import { oneLine } from '../../contract/text';

export const TAIL_BYTES = 16 * 1024;
/** A tail may begin inside a secret, half of which would not be recognised. */
const UNSAFE_START = 4096;
const MIN_SECRET_LENGTH = 4;
const MAX_LINES = 10;
const MAX_LINE_LENGTH = 300;
const MAX_QUOTE_LENGTH = 700;

/**
 * The last lines of a program's output, safe to show. `passed` are the values of its `passEnv`: nothing tells which
 * are secret, so they are masked here, and not in all of the worker's text.
 */
export function lastLines(output: Buffer, passed: string[] = []): string[] {
  const forms = passed.filter(({ length }) => length >= MIN_SECRET_LENGTH).flatMap(echoesOf);
  const text = forms
    .sort((a, b) => b.length - a.length)
    .reduce(
      (rest, form) => rest.replaceAll(form, MASK),
      scrub(stripVTControlCharacters(output.subarray(-TAIL_BYTES).toString())),
    );
  return text
    .slice(output.length >= TAIL_BYTES ? UNSAFE_START : 0)
    .split(/[\r\n]+/)
    .filter((line) => line.trim() !== '')
    .slice(-MAX_LINES)
    .map((line) => oneLine(line, MAX_LINE_LENGTH));
}

/** Of output that is still being written. An unfinished line may end in half a secret. */
export function lastWholeLine(output: Buffer, passed: string[]): string | undefined {
  const end = Math.max(output.lastIndexOf('\n'), output.lastIndexOf('\r'));
  const unfinished = output.length - end - 1;
  // Padded to its length, so that a tail which was cut is still known as one.
  return lastLines(Buffer.concat([output.subarray(0, end + 1), Buffer.alloc(unfinished, ' ')]), passed).at(-1);
}

/** A sentence with as many of the last lines as fit in a message. */
export function quoting(sentence: string, lines: string[]): string {
  const quote = lines.join(' | ');
  if (quote.length > MAX_QUOTE_LENGTH) return quoting(sentence, lines.slice(1));
  return quote ? `${sentence}: ${quote}` : `${sentence}.`;
}
