import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { policiesOf, vetPolicies } from '../../src/activities/census/policies';
import { nested } from '../../src/activities/census/policy-hooks';
import { jsonSchemas } from '../../src/build/json-schemas';
import { hooks } from '../../src/hooks/schema';
import { Clouds } from '../../src/providers/registry';
import { folderWith } from './scratch';

const BASE = `checks: { up: { exec: ['true'] } }
commands: { drain: { exec: ['true'] } }
clouds:
  site: { provider: ssh, hosts: [a, b] }
`;
const SELECT = 'select: { cloud: site, kind: host }';
const policy = (...lines: string[]) => ['policies:', '  web:', ...lines.map((line) => `    ${line}`)].join('\n');

function open(text: string) {
  const HOME = folderWith({ 'rackhand.yaml': BASE + text });
  const file = join(HOME, 'rackhand.yaml');
  const clouds = new Clouds({ HOME, RACKHAND_CONFIG: file }, { onCall() {}, vet: vetPolicies });
  return { clouds, edit: (text: string) => writeFileSync(file, BASE + text) };
}

test('a policy allows one unavailable machine by default, and its hooks are read as input is', () => {
  const { clouds } = open(policy(SELECT, 'hooks: [{ type: command, after: drain, always: true, timeout: 2m }]'));
  expect(policiesOf(clouds)).toMatchObject([
    { name: 'web', maxUnavailable: '1', hooks: [{ type: 'command', after: 'drain', always: true, timeout: 120_000 }] },
  ]);
});

test.each([
  ['no value', policy(), 'policies.web: has no value'],
  ['no select', policy('maxUnavailable: 2'), 'select: is missing'],
  ['an empty limit', policy(SELECT, 'groupBy: zone', 'maxUnavailableGroups:'), 'maxUnavailableGroups: has no value'],
  ['an empty filter', policy('select: { cloud: site, kind: host, tags: }'), 'tags: has no value'],
  ['an empty hook', policy(SELECT, 'hooks:', '  -'), 'has an item with no value'],
  ['a misspelt key', policy(SELECT, 'maxUnavailible: 2'), 'maxUnavailible: is not a known key'],
  ['a misspelt section', policy(SELECT).replace('policies', 'polices'), 'polices: is not a known key'],
  ['an indentation too many', policy(SELECT).replace(/^/gm, '  '), 'belongs under a top-level "policies"'],
  ['a missing section', policy(SELECT).replace('policies:\n', ''), 'belongs under a top-level "policies"'],
  ...['0', '-1', '1.5', '0%', '101%', 'two'].map((value) => [
    `maxUnavailable ${value}`,
    policy(SELECT, `maxUnavailable: ${value}`),
    'must be a count from 1',
  ]),
  ['groups without groupBy', policy(SELECT, 'maxUnavailableGroups: 1'), 'needs groupBy'],
  ['a filter that changes with the work', policy('select: { cloud: site, kind: host, power: on }'), 'power: is not'],
  ['an unknown cloud', policy('select: { cloud: sight, kind: host }'), 'select.cloud: Unknown cloud "sight"'],
  ['a kind that the cloud lacks', policy('select: { cloud: site, kind: server }'), 'ssh has no servers'],
  ['an unknown check', policy(SELECT, 'hooks: [{ type: check, name: down }]'), 'hooks.0: Unknown check "down"'],
  ['an unknown type of hook', policy(SELECT, 'hooks: [{ type: kubernets }]'), 'hooks.0.type'],
  ['a hook for one Node', policy(SELECT, 'hooks: [{ type: kubernetes, context: a, node: b }]'), 'names one machine'],
])('a policy with %s is refused, with its line', (_, text, cause) => {
  expect(() => open(text)).toThrow(/rackhand.yaml, line \d+/);
  expect(() => open(text)).toThrow(cause);
});

test('an edit comes into force, and a faulty one leaves the last good policies', () => {
  const { clouds, edit } = open(policy(SELECT));
  edit(policy(SELECT, 'maxUnavailable: 25%'));
  expect(policiesOf(clouds)).toMatchObject([{ maxUnavailable: '25%' }]);
  edit(policy('select: { cloud: sight, kind: host }'));
  expect(policiesOf(clouds)).toMatchObject([{ maxUnavailable: '25%', select: { cloud: 'site' } }]);
  expect(clouds.unappliedChanges()).toEqual([expect.stringContaining('Unknown cloud "sight"')]);
});

test("an editor is told the fields of a policy's hooks", () => {
  expect(JSON.stringify(jsonSchemas()['rackhand.config.json']?.properties?.policies)).toContain('deleteEmptyDirData');
});

describe('a hook that a policy and an operation both name', () => {
  const drain = { type: 'kubernetes', context: 'prod' };
  const joined = (...lists: object[][]) => nested(lists.map((list) => hooks.parse(list)));

  test("runs once, in the policy's place, with the permissions of both", () => {
    const [check, webhook] = [
      { type: 'check', name: 'up' },
      { type: 'webhook', name: 'tickets' },
    ];
    const own = [webhook, { ...drain, node: 'a', evictUnmanagedPods: true }];
    expect(joined([{ ...drain, deleteEmptyDirData: true, timeout: '2h' }, check], own)).toMatchObject([
      { node: 'a', evictUnmanagedPods: true, deleteEmptyDirData: true, deleteLocalData: false, timeout: 7_200_000 },
      check,
      webhook,
    ]);
  });

  test('is a check that is still asked before the uncordon, and a second nesting adds nothing', () => {
    const check = { type: 'check', name: 'up' };
    for (const policy of [[check], [check, drain]]) {
      const all = joined(policy, [drain, check]);
      expect(all).toMatchObject([check, drain, { ...check, when: 'after' }]);
      expect(joined(policy, all)).toEqual(all);
    }
    const patient = { ...check, for: '10m', timeout: '2h' };
    expect(joined([patient], [drain, check]).at(-1)).toMatchObject({ for: 600_000, timeout: 7_200_000 });
    expect(joined([drain, check], [drain, check])).toMatchObject([drain, check]);
    expect(joined([check], [drain, { ...check, when: 'before' }])).toMatchObject([check, drain]);
  });

  test('checks no less than either asks', () => {
    const check = { type: 'check', name: 'up' };
    expect(joined([{ ...check, when: 'after', for: '60s' }], [{ ...check, when: 'before', for: '1s' }])).toEqual([
      { ...check, for: 60_000, timeout: 1_800_000 },
    ]);
  });

  test('is another if one runs its command before, and the other after', () => {
    const [before, after] = [
      { type: 'command', before: 'drain' },
      { type: 'command', after: 'drain' },
    ];
    expect(joined([before], [after])).toMatchObject([before, after]);
  });

  test('is joined with its like, if the operation names it twice', () => {
    const check = { type: 'check', name: 'up' };
    const early = { ...check, when: 'before' };
    expect(joined([check], [early, check])).toMatchObject([check, early]);
  });

  test('is another if it goes to another cluster or task queue', () => {
    const workflow = { type: 'workflow', before: 'ask', taskQueue: 'a' };
    const others = [
      { ...drain, context: 'test' },
      { ...workflow, taskQueue: 'b' },
    ];
    expect(joined([drain, workflow], others)).toHaveLength(4);
  });
});
