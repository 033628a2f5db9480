const { manage } = require('../managed-host');
const { repeat, sleep } = require('../measure');
const { terminations } = require('../stage');

const MINUTE_MS = 60_000;
const DESTROY_MS = 2000;
const CASES = ['termination', 'waiting', 'host', 'hold', 'window'];

const perMinute = (ours, work, atMost) => ({ work: `Actions for ${work}`, unit: '/min', ours, value: { atMost } });

exports.name = 'cost';
exports.runs = 1;
exports.serverArgs = CASES.flatMap((name) => ['--namespace', name]);
exports.lines = [
  { work: 'Actions for a termination with no hook or limit', unit: '', ours: 'termination', value: { atMost: 17 } },
  perMinute('waiting', 'a long wait on a provider', 4),
  perMinute('host', 'an idle managed host', 2),
  { work: 'Actions for a hold, which watches its server', unit: '/min', ours: 'hold' },
  perMinute('window', 'a closed window', 0),
];

/** Each case has a namespace and a worker of its own, since Temporal counts Actions by namespace. */
exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  const on = {};
  for (const namespace of CASES) on[namespace] = { client: await stage.startBilledWorker(namespace) };
  const server = async (command, ...args) => terminations(await sandbox(command, 1, ...args))[0].input;
  const terminate = (name, input) => stage.start('terminateServer', input, on[name]);

  await (await terminate('termination', await server('addServers', DESTROY_MS))).result();
  const later = { operations: terminations(await sandbox('addServers', 1)), maintenanceWindow: closedWindow() };
  const waits = [
    await terminate('waiting', await server('addHeldServers')),
    await terminate('hold', { ...(await server('addServers')), hold: '1d' }),
    await stage.start('runFleet', later, on.window),
  ];
  await sandbox('untilAllHeld');
  await stage.untilPhase(waits[1], 'holding');
  await stage.untilPhase(waits[2], 'outside-window');
  await manage(stage, (await sandbox('addRunningHosts', 1))[0], on.host);
  console.log('Everything waits. The count begins in two minutes.');
  await sleep(2 * MINUTE_MS * stage.scale);

  const bills = () => Promise.all(CASES.map((name) => stage.actions(name)));
  const samples = await repeat(runs, async () => {
    const before = await bills();
    await sleep(MINUTE_MS);
    const after = await bills();
    const figures = CASES.map((name, place) => [name, after[place] - before[place]]);
    return { ...Object.fromEntries(figures), termination: after[0] };
  });
  for (const handle of waits) {
    if ((await handle.describe()).status.name !== 'RUNNING') throw new Error(`${handle.workflowId} did not wait`);
  }
  return samples;
};

function closedWindow() {
  const hour = (ahead) => `${String((new Date().getUTCHours() + ahead) % 24).padStart(2, '0')}:00`;
  return { from: hour(12), to: hour(13), timeZone: 'UTC' };
}
