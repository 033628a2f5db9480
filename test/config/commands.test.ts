import { z } from 'zod';
import { fillQuery } from '../../src/config/placeholders';
import { rackhandConfigSchema } from '../../src/config/rackhand-config';
import { siteWith } from '../support/commands';

const url = 'http://127.0.0.1:1';
const command = (entry: object) => ({ commands: { a: entry } });

test.each([
  [command({}), 'must have exactly one of ssh, exec, ansible'],
  [command({ ssh: 'true', exec: ['true'] }), 'must have exactly one of'],
  [command({ ssh: 'true', inventory: 'hosts' }), 'inventory: cannot be used with "ssh"'],
  [command({ ssh: 'true', timeot: '1h' }), 'timeot: is not a known key'],
  [command({ ssh: 'true', timeout: 30 }), 'must be a duration with its unit'],
  [command({ ssh: 'true', timeout: '2d' }), 'from 1s to 24h'],
  [command({ ssh: 'true', repeatable: 'maybe' }), 'must be true or false'],
  [command({ ssh: 'x'.repeat(16_385) }), 'at most 16384 characters'],
  [command({ ssh: 'echo {name}' }), 'use "$RACKHAND_NAME"'],
  [command({ ssh: 'true', env: { 'A;B': '1' } }), 'must name a variable'],
  [command({ ssh: 'true', passEnv: ['RACKHAND_NAME'] }), 'must name a variable'],
  [command({ exec: 'echo hello' }), 'must be a list'],
  [command({ exec: ['cp', null, 'b'] }), 'has an item with no value'],
  [command({ exec: ['{name}'] }), "a program's fixed name"],
  [command({ exec: Array(65).fill('x') }), 'at most 64 items'],
  [{ commands: { 'a b': { ssh: 'true' } } }, 'must be named with'],
  [{ checks: { a: { prometheus: url } } }, 'query: is missing'],
  [{ checks: { a: { prometheus: url, query: 'up_{name}' } } }, 'only in the quoted value of a label'],
  [{ alertmanagers: { a: { url, matchers: [{ name: 'job', value: '.+', isRegex: true }] } } }, 'covers one machine'],
  [{ ssh: { confg: 'x' } }, 'is not a known key'],
])('refuses a faulty entry as the file is read (%#)', (settings, words) => {
  expect(() => siteWith(settings)).toThrow(words);
});

test.each([
  [{ sshHost: 'bastion' }, 'must hold {name}'],
  [{ sshHost: 'root@{name}' }, 'must be a host name'],
  [{ provider: 'ssh' }, 'exactly one of hosts and inventory'],
  [{ provider: 'ssh', hosts: ['-v'] }, 'plain host name'],
  [{ provider: 'ssh', hosts: ['localhost'] }, 'plain host name'],
  [{ provider: 'ssh', hosts: ['a', { name: 'A' }] }, 'no host twice'],
  [{ provider: 'ssh', hosts: ['a'], sshHost: '{name}.example' }, 'is for other providers'],
])('refuses the cloud %j', (entry, words) => {
  expect(() => siteWith({ clouds: { a: entry } }).clouds.get('a')).toThrow(words);
});

test("changes a command's digest with its definition or playbook, and not with the folder or the order of keys", () => {
  const digest = (entry: object, playbook = '[]') =>
    siteWith(command(entry), { 'p.yml': playbook }).clouds.command('a').digest;
  const base = { ansible: 'p.yml', env: { A: '1', B: '2' } };
  expect(digest({ env: { B: '2', A: '1' }, ansible: 'p.yml' })).toBe(digest(base));
  const changes = [{}, { env: {} }, { inventory: 'i' }, { passEnv: ['X'] }, { timeout: '1h' }, { repeatable: true }];
  const digests = [
    ...changes.map((change) => digest({ ...base, ...change })),
    digest(base, '[{}]'),
    digest({ ssh: 'a' }),
    digest({ ssh: 'b' }),
  ];
  expect(new Set(digests).size).toBe(digests.length);
});

test('fills a query so that a name matches only itself', () => {
  expect(fillQuery(`up{a="{name}", b =~ '{name}:.*'} # it's`, () => 'x.y')).toBe(`up{a="x.y", b =~ 'x[.]y:.*'} # it's`);
});

test('describes the keys to an editor', () => {
  expect(Object.keys(z.toJSONSchema(rackhandConfigSchema).properties)).toEqual(
    expect.arrayContaining(['commands', 'checks', 'alertmanagers', 'ssh']),
  );
});
