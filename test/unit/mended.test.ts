import { aimsOf } from '../../src/cli/ls-mended';
import { meets, proofOf } from '../../src/operations/aims';
import { parseInput } from '../../src/operations/schemas';

const cloud = 'site';
const [s, t, v, w, h] = [1, 2, 3, 4, 5].map((serial) => `00000000-0000-4000-8000-00000000000${serial}`);
const run = (workflow: string, input: object, outcome?: string, result = {}) => ({
  workflow,
  input: { cloud, ...input },
  result: { outcome, keptVolumeIds: [], deletedVolumeIds: [], ...result },
});
type Run = ReturnType<typeof run>;
const proof = ({ workflow, input, result }: Run) => proofOf(workflow, parseInput(workflow, input), result);

const power = (power: string, outcome = 'changed', more = {}, result = {}) =>
  run('setPower', { serverId: s, power, ...more }, outcome, result);
const terminate = (outcome = 'deleted', more = {}, result = {}) =>
  run('terminateServer', { serverId: s, ...more }, outcome, result);
const maintain = (more: object, outcome = 'maintained') => run('maintainMachine', { serverId: s, ...more }, outcome);
const attach = (volumeId: string, serverId: string) => run('attachVolume', { volumeId, serverId }, 'attached');
const detach = run('detachVolume', { volumeId: v, serverId: s }, 'detached');
const move = run('moveVolume', { volumeId: v, toServerId: t }, 'moved', { fromServerId: s });
const host = { hostId: h, name: 'node-1' };
const provision = (image: string, hostId = h) => run('provisionHost', { hostId, image }, 'provisioned', host);
const deprovision = (outcome = 'deprovisioned', more = {}, result = {}) =>
  run('deprovisionHost', { hostId: h, ...more }, outcome, { hostId: h, ...result });
const patch = { run: ['upgrade'], rebootIf: 'needs-reboot', onlyIf: 'outdated' };

const isMended = (failed: Run, later: Run) => {
  const [aim] = aimsOf(failed.workflow, failed.input, { event: 'failed' });
  // A mistyped case would pass for one that is not mended.
  parseInput(failed.workflow, failed.input);
  return meets(proof(later), aim);
};

test.each([
  ['a reboot, by a forced one', power('reboot'), power('reboot', 'changed', { force: true })],
  ['a start, by a reboot', power('on'), power('reboot')],
  ['a stop, by a run that finds it off', power('off'), power('off', 'unchanged')],
  ['a termination, by another', terminate(), terminate('soft-deleted')],
  ['a forced termination, by one that is final', terminate('', { force: true }), terminate()],
  ['a patch, by one that does more', maintain({ run: ['upgrade'] }), maintain(patch)],
  ['a move, by an attach to its target', move, attach(v, t)],
  ['a detach, by a move from that server', detach, move],
  ['an attach, by the termination of its server', attach(v, s), terminate()],
  ['a deployment by name, by one by ID', provision('noble', 'node-1'), provision('noble')],
  ['a deployment, by a teardown', provision('noble'), deprovision()],
  ['a teardown, by one that finds the host free', deprovision(), deprovision('already-deprovisioned')],
])('mends %s', (_, failed, later) => expect(isMended(failed, later)).toBe(true));

test.each([
  ['a termination, by one that found nothing', terminate(), terminate('already-gone')],
  ['a reboot, by a termination that found nothing', power('reboot'), terminate('already-gone')],
  ['a termination, by a reboot', terminate(), power('reboot')],
  ['a termination, by one that spared it', terminate(), terminate('spared')],
  ['a forced termination, by a soft one', terminate('', { force: true }), terminate('soft-deleted')],
  [
    'a termination with volumes, by one that kept them',
    terminate('', { deleteVolumes: true }),
    terminate('deleted', {}, { keptVolumeIds: [v] }),
  ],
  ['a reboot, by a start', power('reboot'), power('on', 'unchanged')],
  ['a stop, by a reboot', power('off'), power('reboot')],
  ['a reboot, on another cloud', power('reboot'), power('reboot', 'changed', { cloud: 'other' })],
  ['a reboot, by a member that stood back', power('reboot'), power('reboot', 'stood-back')],
  ['a reboot, by a dry run', power('reboot'), power('reboot', 'planned')],
  ['a reboot, by one that left it unhealthy', power('reboot'), power('reboot', 'changed', {}, { unhealthy: 'Sick' })],
  ['a patch, by another command', maintain(patch), maintain({ ...patch, run: ['tidy'] })],
  ['a patch, by a run whose onlyIf said no', maintain(patch), maintain(patch, 'unchanged')],
  ['an attach, by that of another volume', attach(v, s), attach(w, s)],
  ['an attach, by a detach', attach(v, s), detach],
  ['a move, by an attach to its source', move, attach(v, s)],
  ['a deployment, by that of another image', provision('noble'), provision('jammy')],
  ['a deployment, by a teardown that did nothing', provision('noble'), deprovision('already-deprovisioned')],
  ['a teardown, by one that found no host', deprovision(), deprovision('already-deprovisioned', {}, { warning: '…' })],
  ['a teardown, by one that met another tenant', deprovision(), deprovision('reassigned')],
  ['a teardown, by one that erased nothing', deprovision(), deprovision('deprovisioned', { erase: false })],
])('does not mend %s', (_, failed, later) => expect(isMended(failed, later)).toBe(false));

test("a fleet owes what each unfinished member was to do, with the job's own input", () => {
  const reboots = (input: object, result: object) =>
    aimsOf('runFleet', input, { event: 'completed', result: { outcome: 'halted', ...result } }).map((aim) =>
      meets(proof(power('reboot')), aim),
    );
  const operations = [power('reboot'), power('off'), power('reboot')];
  expect(reboots({ operations }, { unfinished: [[1, 2]] })).toEqual([false, true]);
  const select = { cloud, kind: 'server', name: '*' };
  const each = { workflow: 'setPower', input: { power: 'reboot' } };
  expect(reboots({ select, each }, { unfinished: [[0, 1]], unfinishedIds: [s, t] })).toEqual([true, false]);
  expect(reboots({ operations }, { unfinished: [] })).toEqual([false]);
});
