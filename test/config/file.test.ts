import { join } from 'node:path';
import { z } from 'zod';
import { ConfigError } from '../../src/config/errors';
import { readConfigFile } from '../../src/config/file';
import { bool, httpUrl, positiveNumber, token } from '../../src/config/values';
import { fileWith, folderWith } from './scratch';

const read = (content: string | Buffer) => readConfigFile(fileWith(content))!;

describe('a configuration file', () => {
  it('is undefined if absent, and an error if it is a folder', () => {
    expect(readConfigFile(join(folderWith(), 'none.yaml'))).toBeUndefined();
    expect(() => readConfigFile(folderWith())).toThrow('is not a regular file');
  });

  it('keeps scalars as typed and drops nulls', () => {
    expect(read('a: 007\nb: 1e3\nc: no\nd:\ne: ~\nf: "null"\ng: !!int 0x1F').value).toEqual({
      a: '007',
      b: '1e3',
      c: 'no',
      f: 'null',
      g: '0x1F',
    });
  });

  const source = 'a: é\r\nb: [x]\r\n';
  it.each([
    ['with a byte-order mark', Buffer.from(`\ufeff${source}`)],
    ['as UTF-16 LE', Buffer.from(`\ufeff${source}`, 'utf16le')],
    ['as UTF-16 BE', Buffer.from(`\ufeff${source}`, 'utf16le').swap16()],
    ['with bare carriage returns', 'a: é\rb: [x]\r'],
    ['as JSON with tabs', '{\n\t"a": "é",\n\t"b": ["x"]\n}'],
  ])('reads the same when saved %s', (_form, content) => {
    expect(read(content).value).toEqual({ a: 'é', b: ['x'] });
  });

  it('merges anchors, own keys first and then in order', () => {
    const file = read('x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz:\n  a: 3\n  <<: [*x, *y]');
    expect(file.at('z').value).toEqual({ a: '3', b: '1', c: '2' });
  });

  it('takes the latest anchor of a name, also one inside another', () => {
    expect(read('a: &x [&x 1]\nb: *x\nc: &x 2\nd: *x').value).toEqual({ a: ['1'], b: '1', c: '2', d: '2' });
  });

  const doubling = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]`).join('\n');
  it.each([
    ['an open quote', 'a: 1\npassword: "hunter2', /line 2/],
    ['a leading "*"', 'password: *hunter2', /line 1.*needs quotes/],
    ['a leading "!"', 'password: !hunter2', /line 1.*needs quotes/],
    ['a tab', 'a:\n\tpassword: hunter2', /line 2.*tab/],
    ['a no-break space after a key', 'a: 1\npassword:\u00a0hunter2', /line 2.*no-break space/],
    ['no-break spaces as indentation', 'a:\n\u00a0\u00a0password: hunter2', /line 2.*no-break space/],
    ['a Markdown fence', '```yaml\npassword: hunter2\n```', /line 1.*code fence/],
    ['a second document', 'a: 1\n---\npassword: hunter2', /more than one document/],
    ['Latin-1', Buffer.from('password: hunter2é', 'latin1'), /not text in UTF-8/],
    ['UTF-16 with no byte-order mark', Buffer.from('password: hunter2', 'utf16le'), /with a byte-order mark/],
    ['merges that multiply', `k0: &k0 {}\n${doubling.replace(/\[.*\]/g, '{<<: $&}')}`, /expands to more than/],
    ['an anchor within itself', 'a: &a [*a]', /nests too deeply/],
    ['deep nesting', '['.repeat(5000) + ']'.repeat(5000), /nests too deeply/],
    ['aliases that multiply', `k0: &k0 x\n${doubling}`, /expands to more than/],
    ['too many bytes', '#'.repeat(2 ** 20 + 1), /larger than/],
  ])('refuses %s, naming the cause and no value', (_fault, content, cause) => {
    expect(() => read(content)).toThrow(ConfigError);
    expect(() => read(content)).toThrow(cause);
    expect(() => read(content)).not.toThrow('hunter2');
  });

  it('names the line and key of what a schema refuses', () => {
    const schema = z.strictObject({ verify: bool });
    const file = read('a:\n  verify: maybe\nb:\n  verfy: yes\nc: {password:hunter2: x}');
    expect(() => file.at('a').parse(schema)).toThrow('line 2: a.verify: must be true or false.');
    expect(() => file.at('b').parse(schema)).toThrow('line 4: b.verfy: is not a known key (known: verify).');
    expect(() => file.at('c').parse(schema)).toThrow('line 5: c.…: is not a known key');
  });
});

describe('a value', () => {
  it.each([
    ['a URL with a password', httpUrl, 'https://me:pw@example.test'],
    ['a URL with no scheme', httpUrl, 'example.test:5000'],
    ['a token with a line break', token, 'first\nsecond'],
    ['a rate of zero', positiveNumber, '0'],
    ['a rate without end', positiveNumber, 'Infinity'],
  ])('is refused if it is %s', (_fault, schema, value) => {
    expect(schema.safeParse(value).success).toBe(false);
  });
});
