const { once } = require('node:events');
const { appendFileSync } = require('node:fs');
const { createServer } = require('node:http');
const { join } = require('node:path');
const { Client } = require('@temporalio/client');
const { manage, untilPhase } = require('../managed-host');
const { repeat, sleep, until } = require('../measure');
const { dynamicConfig, terminations } = require('../stage');

const MINUTE_MS = 60_000;
const DESTROY_MS = 2000;
const CASES = ['termination', 'waiting', 'queued', 'webhook', 'member', 'host', 'hold', 'window'];

const heartbeats = (name, work) => ({
  work: `Heartbeats after two minutes: ${work}`,
  unit: '/min',
  ours: `${name}Heartbeats`,
  value: { atMost: 4 },
});
const actions = (name, work, atMost) => ({
  work: `Actions for ${work}`,
  unit: '/min',
  ours: `${name}Actions`,
  value: atMost === undefined ? undefined : { atMost },
});

exports.name = 'cost';
exports.runs = 1;
exports.serverArgs = [
  ...CASES.flatMap((name) => ['--namespace', name]),
  // So that a few signals make a fleet continue as new, after which it watches its members.
  ...dynamicConfig('limit.historyCount.suggestContinueAsNew=150'),
];
exports.lines = [
  { work: 'Actions for one termination, lock included', unit: '', ours: 'terminationActions', leads: true },
  { ...heartbeats('waiting', 'an operation and its lock'), leads: true },
  heartbeats('queued', 'those, and a second operation in the queue'),
  heartbeats('member', "a fleet's member, its lock and its fleet"),
  heartbeats('webhook', 'an operation whose webhook answers 503'),
  actions('webhook', 'that operation, which asks again every 10 s'),
  { ...actions('host', 'an idle managed host', 2), leads: true },
  actions('hold', 'a hold', 0),
  actions('window', 'a fleet outside its window', 0),
];

/** Each case has a namespace and a worker of its own, since Temporal counts Actions by namespace. */
exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  const webhook = createServer((_, reply) => reply.writeHead(503).end()).listen(0, '127.0.0.1');
  await once(webhook, 'listening');
  stage.onClose(() => webhook.close());
  const webhooks = { busy: { url: `http://127.0.0.1:${webhook.address().port}/` } };
  appendFileSync(join(stage.folder, 'rackhand.yaml'), `webhooks: ${JSON.stringify(webhooks)}\n`);

  const { registerAttributes } = require(join(stage.dist, 'runtime', 'search-attributes.js'));
  const on = {};
  for (const namespace of CASES) {
    on[namespace] = { client: new Client({ connection: stage.client.connection, namespace }) };
    await stage.startWorker(undefined, namespace);
    await registerAttributes(on[namespace].client);
  }
  const server = async (command, ...args) => terminations(await sandbox(command, 1, ...args))[0].input;
  const terminate = (name, input, options) => stage.start('terminateServer', input, { ...on[name], ...options });

  await (await terminate('termination', await server('addServers', DESTROY_MS))).result();
  const queuedOn = await server('addHeldServers');
  const members = [{ workflow: 'terminateServer', input: await server('addHeldServers') }];
  const waits = [
    await terminate('waiting', await server('addHeldServers')),
    await terminate('queued', queuedOn),
    await stage.start('runFleet', { operations: members }, on.member),
    await terminate('webhook', { ...(await server('addServers')), hooks: [{ type: 'webhook', name: 'busy' }] }),
  ];
  await sandbox('untilAllHeld');
  waits.push(await terminate('queued', queuedOn, { workflowId: 'second' }));
  await continueAsNew(waits[2]);
  await manage(stage, (await sandbox('addRunningHosts', 1))[0], on.host);
  await untilPhase(await terminate('hold', { ...(await server('addServers')), hold: '1d' }), 'holding');
  const later = { operations: terminations(await sandbox('addServers', 1)), maintenanceWindow: closedWindow() };
  await untilPhase(await stage.start('runFleet', later, on.window), 'outside-window');
  console.log('Everything waits. The count begins in two minutes.');
  await sleep(2 * MINUTE_MS * stage.scale);

  const bills = () => Promise.all(CASES.map((name) => stage.billed(name)));
  const samples = await repeat(runs, async () => {
    const before = await bills();
    await sleep(MINUTE_MS);
    const after = await bills();
    const figures = CASES.flatMap((name, place) => [
      [`${name}Actions`, after[place].actions - before[place].actions],
      [`${name}Heartbeats`, after[place].heartbeats - before[place].heartbeats],
    ]);
    // A termination's write sends heartbeats. Without any, the metric has changed, and every zero would be false.
    if (after[0].heartbeats === 0) throw new Error('Temporal does not count Actions as this row expects');
    return { ...Object.fromEntries(figures), terminationActions: after[0].actions };
  });
  for (const handle of waits) {
    if ((await handle.describe()).status.name !== 'RUNNING') throw new Error(`${handle.workflowId} did not wait`);
  }
  return samples;
};

function continueAsNew(fleet) {
  return until(
    'the fleet to continue as new',
    async () => {
      await fleet.signal('pause');
      await fleet.signal('resume');
      return (await fleet.describe()).runId !== fleet.firstExecutionRunId;
    },
    50,
  );
}

function closedWindow() {
  const hour = (ahead) => `${String((new Date().getUTCHours() + ahead) % 24).padStart(2, '0')}:00`;
  return { from: hour(12), to: hour(13), timeZone: 'UTC' };
}
