// Commands, checks and silences. A machine's state is files in the worker's folder, named NAME.FLAG.
import { startAlertmanager } from '../../support/alertmanager';
import { statusOf } from '../../support/rig';
import { expectEnd, openstack, save, useRecordingRig } from './recorder';

const sh = (script: string) => ({ exec: ['sh', '-c', `m=$RACKHAND_NAME; ${script}`] });
const settings = {
  commands: {
    upgrade: sh('test ! -e $m.broken'),
    slow: sh('echo Unpacking; until [ -e $m.go -o ! -e $PWD/rackhand.yaml ]; do sleep 0.1; done'),
    noout: sh('true'),
    unset: sh('true'),
  },
  checks: {
    outdated: sh('test ! -e $m.patched'),
    'needs-reboot': sh('test -e $m.kernel'),
    serving: sh('test ! -e $m.sick'),
  },
};
const silence = { type: 'alertmanager', name: 'main' };
const noout = { type: 'command', before: 'noout', after: 'unset' };
const serving = { type: 'check', name: 'serving' };

const files: Record<string, string> = {};
let alertmanager: Awaited<ReturnType<typeof startAlertmanager>>;
beforeAll(async () => {
  alertmanager = await startAlertmanager();
  files['rackhand.yaml'] = JSON.stringify({ ...settings, alertmanagers: { main: { url: alertmanager.url } } });
});
afterAll(() => alertmanager.close());
const rig = useRecordingRig(files);

function addMachine(name: string, ...flags: string[]) {
  const { id: serverId } = rig.sandbox.openstack.nova.addServer({ name });
  const set = (flag: string) => rig.writeFile(`${name}.${flag}`, '');
  flags.forEach(set);
  const start = (workflow: string, input: object) => rig.start(workflow, { ...openstack, serverId, ...input });
  return { set, start, maintain: (input: object) => start('maintainMachine', input) };
}

async function inSlowCommand(machine: ReturnType<typeof addMachine>, input: object) {
  const run = await machine.maintain(input);
  await statusOf(run, ({ activity }) => activity?.endsWith('Unpacking'));
  return run;
}

test.concurrent('a patch with a reboot, under a silence, a command and a check', async () => {
  const machine = addMachine('patched', 'kernel');
  const input = { onlyIf: 'outdated', run: ['slow'], rebootIf: 'needs-reboot', hooks: [silence, noout, serving] };
  await expectEnd('maintainMachine.dry-run', await machine.maintain({ ...input, dryRun: true }));
  const run = await inSlowCommand(machine, input);
  await save('maintainMachine.running', run);
  machine.set('go');
  await expectEnd('maintainMachine', run);
  expect(await run.result()).toMatchObject({ rebooted: true });
  expect(alertmanager.of('patched')).toMatchObject([{ status: { state: 'expired' } }]);
});

test.concurrent('work that is not needed, and a reboot that is not', async () => {
  const { maintain } = addMachine('current', 'patched');
  await expectEnd(
    'maintainMachine.unchanged',
    await maintain({ onlyIf: 'outdated', run: ['upgrade'], hooks: [noout] }),
  );
  await expectEnd('maintainMachine.no-reboot', await maintain({ run: ['upgrade'], rebootIf: 'needs-reboot' }));
});

test.concurrent('a command that fails, and the start that puts its machine back', async () => {
  const { maintain, start } = addMachine('broken', 'broken');
  await expectEnd('maintainMachine.command', await maintain({ run: ['upgrade'] }), 'FAILED');
  await expectEnd('setPower.stays-out', await start('setPower', { power: 'reboot' }));
  await expectEnd('setPower.put-back-without-hooks', await start('setPower', { power: 'on' }));
});

test.concurrent('a check that does not pass afterwards', async () => {
  const hooks = [noout, { ...serving, when: 'after', timeout: '2s' }];
  await expectEnd(
    'maintainMachine.unhealthy',
    await addMachine('sick', 'sick').maintain({ run: ['upgrade'], hooks }),
    'FAILED',
  );
});

test.concurrent('a cancellation during a command', async () => {
  const machine = addMachine('cancelled');
  const run = await inSlowCommand(machine, { run: ['slow', 'upgrade'], hooks: [silence] });
  await run.cancel();
  machine.set('go');
  await expectEnd('maintainMachine', run, 'CANCELLED');
});
