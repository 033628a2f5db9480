import { mendOf } from '../../src/cli/mend';
import { parseInput } from '../../src/operations/schemas';

test('the mend gives each duration of a hook its unit, and means what was recorded', () => {
  const check = { type: 'check', name: 'serving', for: '90s', timeout: '10m' };
  const { hooks } = parseInput('setPower', { cloud: 'site', hostId: 'web-1', power: 'on', hooks: [check] });
  const leftOut = { by: {}, hooks: hooks.map((spec) => ({ spec })) };
  const { job } = mendOf({ cloud: 'site', kind: 'host', id: 'web-1' }, leftOut, { commandLine: () => '' });
  expect(job.input.hooks).toMatchObject([{ for: expect.any(String), timeout: '10m' }]);
  expect(parseInput('setPower', job.input).hooks).toEqual(hooks);
});
