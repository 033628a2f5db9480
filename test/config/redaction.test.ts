import fc from 'fast-check';
import { keepMasked, remember, scrub, scrubDeep } from '../../src/config/redaction';

describe('scrubbing', () => {
  const password = `p@ss "wo'rd"\\é<1>`;
  beforeAll(() => remember(password));

  it.each([
    ['raw', password],
    ['as JSON', String.raw`p@ss \"wo'rd\"\\é<1>`],
    ["as Python's JSON", String.raw`p@ss \"wo'rd\"\\\u00e9<1>`],
    ["as Go's JSON", String.raw`p@ss \"wo'rd\"\\é\u003c1\u003e`],
    ['as JSON within JSON', String.raw`p@ss \\\"wo'rd\\\"\\\\é<1>`],
    ["as Python's repr", String.raw`p@ss "wo\'rd"\\é<1>`],
    ["as Python's repr of bytes", String.raw`p@ss "wo\'rd"\\\xc3\xa9<1>`],
    ['in a URL', 'p%40ss%20%22wo%27rd%22%5C%C3%A9%3C1%3E'],
    ['in a form', 'p%40ss+%22wo%27rd%22%5C%C3%A9%3C1%3E'],
    ['as base64', Buffer.from(password).toString('base64')],
  ])('masks a secret echoed %s', (_form, echo) => {
    expect(scrub(`refused: ${echo} (401)`)).toBe('refused: [redacted] (401)');
  });

  it('masks a secret wherever it starts in a longer base64 value', () => {
    const secrets = fc.stringMatching(/^[!-~]{8,30}$/);
    const property = fc.property(secrets, fc.string({ maxLength: 9 }), (secret, user) => {
      remember(secret);
      const scrubbed = scrub(Buffer.from(`${user}:${secret}`).toString('base64'));
      expect(scrubbed.split('[redacted]')[1]?.length).toBeLessThanOrEqual(3);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });

  it('masks single lines and secret values of user data', () => {
    remember('#cloud-config\r\nusers:\r\n  - passwd: tr0ub4dor\r\nruncmd:\r\n  - join --with abcdef.0123\r\n');
    expect(scrub("bad line '- join --with abcdef.0123', bad value tr0ub4dor, 3 users: ok")).toBe(
      "bad line '[redacted]', bad value [redacted], 3 users: ok",
    );
  });

  it('leaves no part of overlapping secrets', () => {
    remember('first-overlap');
    remember('overlap-second');
    expect(scrub('<first-overlap-second>')).toBe('<[redacted]>');
  });

  it('masks a trivial secret only where it stands alone', () => {
    remember('admin');
    remember('1');
    remember(' ');
    const innocent = 'administrator of fr-par-1 at 10.0.0.1 got 401 from /v1 as is_admin';
    expect(scrub(innocent)).toBe(innocent);
    expect(scrub('-Padmin root%3Aadmin%40 "1" is 1.')).toBe(
      '-P[redacted] root%3A[redacted]%40 "[redacted]" is [redacted].',
    );
  });

  it('forgets old tokens but never a configured password', () => {
    keepMasked('before-rotation', 'bmc/a');
    keepMasked('after-rotation', 'bmc/a');
    expect(scrub('before-rotation')).toBe('[redacted]');
    for (let index = 0; index < 2500; index++) remember(`renewed-${index}-token`);
    expect(scrub('renewed-0-token renewed-2499-token after-rotation')).toBe('renewed-0-token [redacted] [redacted]');
  });

  it('scrubs nested fields, keys and errors, and cuts cycles', () => {
    remember('deep-secret');
    const fields: Record<string, unknown> = {
      list: [{ 'deep-secret': 2 }],
      error: new Error('x', { cause: 'deep-secret' }),
    };
    fields.self = fields;
    expect(scrubDeep(fields)).toMatchObject({
      list: [{ '[redacted]': 2 }],
      error: { message: 'x', cause: '[redacted]' },
      self: '[cut]',
    });
  });
});
