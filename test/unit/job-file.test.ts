import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { jsonSchemas } from '../../src/build/json-schemas';
import { parseJob, readJob } from '../../src/cli/job-file';

const examples = join(__dirname, '../../examples');
const published = z.fromJSONSchema(jsonSchemas()['job.json']);
const inputOf = (...lines: string[]) => parseJob('job.yaml', lines.join('\n')).input;
const TERMINATE = ['workflow: terminateServer', 'input:', '  cloud: prod'];
const FLEET = ['workflow: runFleet', 'input:', '  select:', '    cloud: prod', '    kind: server', '    name: web-*'];
const EACH = '  each: { workflow: terminateServer }';

// A folder holds a job and the settings that it needs.
const jobs = readdirSync(examples).map((name) => (name.endsWith('.yaml') ? name : `${name}/patch.yaml`));

test.each(jobs)('examples/%s is read as written, also as JSON, and fits the published schema', (file) => {
  const written = parse(readFileSync(join(examples, file), 'utf8'));
  expect(readJob(join(examples, file))).toEqual(written);
  expect(parseJob('job.json', JSON.stringify({ $schema: 'job.json', ...written }, null, '\t'))).toEqual(written);
  expect(published.safeParse(written).error).toBeUndefined();
});

test('the published schema asks for a unit too', () => {
  const job = (timeout: unknown) => ({ workflow: 'terminateServer', input: { cloud: 'a', serverId: 'b', timeout } });
  expect([published.safeParse(job('60s')).success, published.safeParse(job(60)).success]).toEqual([true, false]);
});

test.each(['1,', '\n', '"a", ', '{}, '])('7 MB of %j is refused before it is parsed', (filler) => {
  expect(() => inputOf(`[${filler.repeat(7e6 / filler.length)}]`)).toThrow('job.yaml has too many values or lines');
});

test('the largest fleet is read, even indented', () => {
  const operation = { workflow: 'setPower', input: { cloud: 'a', serverId: 'b', power: 'on', reason: 'c' } };
  const job = { workflow: 'runFleet', input: { operations: Array(10_000).fill(operation) } };
  expect(inputOf(JSON.stringify(job, null, 2))).toHaveProperty('operations.length', 10_000);
}, 120_000);

test('a file saved on Windows gives the same job', () => {
  const [folder, source] = [mkdtempSync(join(tmpdir(), 'rackhand-test-')), join(examples, 'rolling-reboot.yaml')];
  const text = `\ufeff${readFileSync(source, 'utf8').replaceAll('\n', '\r\n')}`;
  for (const encoding of ['utf8', 'utf16le'] as const) {
    writeFileSync(join(folder, 'job'), text, encoding);
    expect(readJob(join(folder, 'job'))).toEqual(readJob(source));
  }
  rmSync(folder, { recursive: true });
});

test('a value becomes what its field takes, whatever it looks like', () => {
  expect(
    inputOf(...TERMINATE, '  serverId: 007', '  force: yes', '  deleteVolumes: [1e3, no]', '  reason: 42'),
  ).toEqual({
    cloud: 'prod',
    serverId: '007',
    force: true,
    deleteVolumes: ['1e3', 'no'],
    reason: '42',
  });
  const each = '  each: { workflow: setPower, input: { power: off, timeout: 60s, retry: { maximumAttempts: "2" } } }';
  expect(inputOf(...FLEET, '    zone: 1', each, '  requireApproval: "False"', '  maxFailures: null')).toEqual({
    select: { cloud: 'prod', kind: 'server', name: 'web-*', zone: '1' },
    each: { workflow: 'setPower', input: { power: 'off', timeout: '60s', retry: { maximumAttempts: 2 } } },
    requireApproval: false,
  });
});

test.each([
  [[], /line 1: a job is a mapping with the keys workflow and input/],
  [['workflow: manageHost', 'input: {}'], /line 1: workflow: must be one of terminateServer/],
  [['{', '  // why', '}'], /line 2: a comment starts with "#"/],
  [TERMINATE, /line 2: input.serverId: is missing/],
  [[...TERMINATE, '  serverID: a'], /line 4: input.serverID: is not a known key \(known: .*serverId/],
  [[...TERMINATE, '  serverId: a', 'dryRun: true'], /line 5: dryRun: is not a known key/],
  [[...TERMINATE, '  serverId: a', '  serverId: b'], /line 5: a key repeats that of line 4/],
  [[...TERMINATE, '\tserverId: a'], /line 4: not valid YAML: a tab/],
  [[...TERMINATE, '  serverId: “a”'], /line 4: input.serverId: has typographic quotes/],
  [[...TERMINATE, '  serverId: a\u200b'], /line 4: input.serverId: holds an invisible character/],
  [[...TERMINATE, '  serverId: a', '  force: maybe'], /line 5: input.force: must be true or false/],
  [[...TERMINATE, '  serverId: a', '  hold: 7'], /line 5: input.hold: needs a unit, as in .*"7 days"/],
  [[...TERMINATE, '  serverId: a', '  timeout: 3600'], /line 5: input.timeout: needs a unit/],
  [[...TERMINATE, '  serverId: a', '  retry: { initialInterval: 5 }'], /line 5: .*initialInterval: needs a unit/],
  [[...TERMINATE, '  serverId: a', '  hold: null'], /line 5: input.hold: has no value/],
  [[...TERMINATE, '  serverId: a', '  hooks: [null]'], /line 5: input.hooks: has an empty entry/],
  [[...FLEET, '    olderThan: 86400', EACH], /line 7: input.select.olderThan: needs a unit/],
  [[...FLEET, '    olderThan: 6M', EACH], /line 7: input.select.olderThan: has a capital "M"/],
  [[...FLEET, EACH, '  cooldown: 300'], /line 8: input.cooldown: needs a unit/],
  [[...TERMINATE, '  serverId: a', '  hold:'], /line 5: input.hold: has no value/],
  [[...FLEET, '    tags:', EACH], /line 7: input.select.tags: has no value/],
  [[...FLEET, '    tags:', '      - a', '      -', EACH], /line 7: input.select.tags: has an empty entry/],
  [[...FLEET, '    zone: null', EACH], /line 7: input.select.zone: has no value/],
  [[...FLEET, '    ids:', '      - a', '        b', EACH], /line 8: input.select.ids.0: runs on into the next line/],
  [[...FLEET, '  each:', '    workflow: setPower', '    input:', '      power: up'], /line 10: input.each.input.power/],
  [[...FLEET, EACH, '---', ...TERMINATE], /line 8: .*more than one document/],
])('%j is refused with its line and cause', (lines, cause) => {
  expect(() => inputOf(...lines)).toThrow(new RegExp(`^job.yaml, ${cause.source}`));
});
