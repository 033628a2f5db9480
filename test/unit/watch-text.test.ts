import { execFileSync } from 'node:child_process';
import { jsonLine, shellCommand } from '../../src/cli/terminal';
import { closingLines, exitCodeOf, lineOf } from '../../src/cli/watch-text';

const hostile = 'a\x1b]0;title\x07\x1b[2J\x9b31m\r\n\u202eb';

test("somebody else's text cannot steer the terminal", () => {
  const fields = ['activity', 'providerState', 'providerMessage', 'errorMessage', 'lastCallError', 'waitingFor'];
  const status = { phase: hostile, errorCount: 1, ...Object.fromEntries(fields.map((name) => [name, hostile])) };
  const result = { outcome: hostile, warning: hostile, steps: [hostile], [hostile]: [hostile], text: hostile };
  const lines = [
    lineOf({ event: 'status', status }),
    jsonLine(status),
    ...closingLines({ event: 'completed', result }),
    ...closingLines({ event: 'failed', type: hostile, message: hostile }),
    ...closingLines({ event: 'terminated', message: hostile }),
  ];
  expect(lines.join('')).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(JSON.parse(jsonLine(status))).toEqual(status);
});

test.each([
  [{ outcome: 'already-gone' }, 0],
  [null, 0],
  [{ outcome: 'completed', failed: 0 }, 0],
  [{ outcome: 'completed', failed: 1 }, 1],
  [{ outcome: 'completed', succeeded: 0, failed: 0, skipped: 0 }, 0],
  [{ outcome: 'completed', succeeded: 1, failed: 0, skipped: 2 }, 0],
  [{ outcome: 'completed', succeeded: 0, failed: 0, skipped: 2 }, 1],
  [{ outcome: 'completed', succeeded: 1, failed: 0, skipped: 0, results: [{ workflowId: 'a', outcome: 'spared' }] }, 1],
  [{ outcome: 'completed', succeeded: 2, failed: 0, skipped: 0, results: [{ workflowId: 'a', outcome: 'spared' }] }, 0],
  [{ outcome: 'halted' }, 1],
  [{ outcome: 'abandoned' }, 1],
  [{ outcome: 'spared' }, 1],
  [{ outcome: 'rejected' }, 3],
])('the result %j gives exit code %i', (result, code) => {
  expect(exitCodeOf({ event: 'completed', result })).toBe(code);
});

test("a fleet's ending names a member that found nothing, however many others there are", () => {
  const deleted = Array.from({ length: 60 }, (_, index) => ({ workflowId: `w${index}`, outcome: 'deleted' }));
  const results = [...deleted, { workflowId: 'w', id: 's', outcome: 'already-gone', warning: 'There is no server s.' }];
  const result = { outcome: 'completed', succeeded: 61, failed: 0, skipped: 0, results };
  expect(closingLines({ event: 'completed', result })[1]).toMatch(/s +already-gone +There is no server s\./);
});

test('a printed command reaches the program as it was meant', () => {
  const word = `it's "$HOME" \`id\` *`;
  expect(execFileSync('/bin/sh', ['-c', shellCommand('printf', '%s', word)], { encoding: 'utf8' })).toBe(word);
});
