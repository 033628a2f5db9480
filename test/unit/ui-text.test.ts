import fc from 'fast-check';
import { workflowIdFor } from '../../src/sdk/naming';
import { inert, staticSummaryOf, summaryOf, withNames } from '../../src/model/ui-text';

const pieces = [
  '`',
  '``',
  '|',
  '\n',
  '\r',
  '\u2028',
  '\u202e',
  '\\',
  '"',
  '<a>',
  '[a](b)',
  'a.io',
  '\ud800',
  '😀',
  ' ',
];
const anyText = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 800, size: 'max' }),
  fc.string({ unit: fc.constantFrom(...pieces), maxLength: 800, size: 'max' }),
  fc.tuple(fc.constantFrom(...pieces), fc.nat(2000)).map(([piece, times]) => piece.repeat(times)),
  fc.string(),
);
const forAnyText = (check: (text: string) => void) => fc.assert(fc.property(anyText, check), { seed: 6, numRuns: 500 });

const CODE_SPAN = /^`[^`|\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e]+`$/u;
/** Temporal's limit of 400 bytes covers the payload, with its metadata. */
const payloadBytes = (summary: string) => Buffer.byteLength(JSON.stringify(summary)) + 30;

test('inert text is one code span on one line, of bounded length', () => {
  forAnyText((text) => {
    expect(inert(text)).toMatch(CODE_SPAN);
    expect(inert(text).length).toBeLessThanOrEqual(602);
  });
});

test("a summary is one line within Temporal's limit", () => {
  forAnyText((text) => {
    expect(summaryOf(text)).not.toMatch(/[\p{Cc}\p{Cs}\u2028\u2029]/u);
    expect(payloadBytes(summaryOf(text))).toBeLessThanOrEqual(400);
  });
});

test("a workflow's summary fits, and is plain words or one code span", () => {
  forAnyText((text) => {
    const summary = staticSummaryOf(text);
    expect(CODE_SPAN.test(summary) || /^[A-Za-z0-9 ,:/-]+$/.test(summary)).toBe(true);
    expect(payloadBytes(summary)).toBeLessThanOrEqual(400);
  });
});

test('ordinary text is left as it is', () => {
  const text = 'Dry run: Terminate server fr-par-1/1234 on production';
  expect([summaryOf(text), staticSummaryOf(text), inert(text)]).toEqual([text, text, `\`${text}\``]);
});

test('a generated workflow ID is short, and needs no quoting in a shell or a URL', () => {
  forAnyText((serverId) => {
    expect(workflowIdFor('setPower', { serverId }, '0123456789ab')).toMatch(/^setPower-[\w.-]{0,81}0123456789ab$/);
  });
});

test("a generated workflow ID, which callers' workflows replay, stays the same", () => {
  const uuid = '00000000-0000-4000-8000-0123456789ab';
  expect([
    workflowIdFor('terminateServer', { serverId: ' fr-par-1/A.b ' }, uuid),
    workflowIdFor('manageHost', { host: { name: 'node 1' } }, uuid),
    workflowIdFor('runFleet', {}, uuid),
  ]).toEqual(['terminateServer-fr-par-1-A.b-0123456789ab', 'manageHost-node-1-0123456789ab', 'runFleet-0123456789ab']);
});

test('a name replaces each spelling of its ID, and no other word', () => {
  const id = '6f1c2b1e-8a53-4d0c-9f47-2f6d1f0a7c11';
  const names = new Map([
    [id, 'web-$1'],
    ['a', 'db-1'],
  ]);
  expect(withNames(`Move a volume b from server fr-par-1/${id.toUpperCase()} (host a).`, names)).toBe(
    'Move a volume b from server web-$1 (host db-1).',
  );
});
