const { createHash } = require('node:crypto');
const { appendFileSync, chownSync, existsSync, mkdirSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { Client } = require('@temporalio/client');
const { openLogins } = require('../maintenance-lab');
const { repeat, sideBySide, sleep, timed, until } = require('../measure');
const { terminations } = require('../stage');

const MINUTE_MS = 60_000;
/** By then a wait has slowed its heartbeats, and a command its lines. */
const AGED_MS = 160_000;
/** A whole number of each period: a wait's heartbeat, a command's heartbeat and line, and the ledger's heartbeat. */
const COUNTED_MS = 300_000;
const NOBODY = 65_534;
const HOSTS = 12;
const HOSTS_IN_TURN = 6;
const WAITS = ['command', 'waiting'];
/** Both sides run these. A host's file `pending` holds the seconds that its upgrade takes. */
const SCRIPTS = {
  outdated: 'test -e ~/pending',
  upgrade: 'sleep "$(cat ~/pending)" && rm ~/pending',
  needsReboot: 'test -e /run/reboot-required',
  serving: 'true',
};

exports.name = 'lab-patch';
exports.runs = 2;
exports.serverArgs = WAITS.flatMap((name) => ['--namespace', name]);
exports.lines = [
  {
    work: 'Patch 6 hosts, one at a time, with instant commands',
    unit: 's',
    ours: 'rackhandInstant',
    beside: 'ansible-playbook',
    theirs: 'ansibleInstant',
    ratio: { atMost: 1 },
  },
  {
    work: 'Patch 12 hosts, three at a time, with commands of 2 to 10 s',
    unit: 's',
    ours: 'rackhandUneven',
    beside: 'ansible-playbook, serial: 3',
    theirs: 'ansibleUneven',
    ratio: { atMost: 0.85 },
    leads: true,
  },
  {
    work: 'Actions for a long command that prints all the time',
    unit: '/min',
    ours: 'commandActions',
    beside: 'A wait for a deletion',
    theirs: 'waitingActions',
    ratio: { atMost: 1 },
  },
];

const secondsFor = (seed, login) =>
  2 + (8 * createHash('sha256').update(`${seed}/${login}`).digest().readUInt16BE()) / 0xffff;
const namesOf = (round, count) => Array.from({ length: count }, (_, login) => `host-${login}.${round}`);

exports.measure = async (stage, runs) => {
  const lab = await openLogins(stage, HOSTS + 1);
  stage.peer = `ansible-core ${/core ([\d.]+)/.exec((await lab.ansible('--version')).stdout)[1]}`;
  const sandbox = await stage.startSandbox();
  const rounds = ['warm', ...(await repeat(runs, (run) => [`instant${run}`, `uneven${run}`])).flat()];
  const settings = {
    ssh: { config: lab.sshConfig },
    clouds: {
      lab: { provider: 'ssh', hosts: [...rounds.flatMap((round) => namesOf(round, HOSTS)), `host-${HOSTS}.long`] },
    },
    commands: {
      upgrade: { ssh: SCRIPTS.upgrade },
      long: { ssh: 'touch ~/begun; while sleep 1; do date; done', timeout: '2h' },
    },
    checks: Object.fromEntries(['outdated', 'needsReboot', 'serving'].map((name) => [name, { ssh: SCRIPTS[name] }])),
  };
  for (const [key, value] of Object.entries(settings)) {
    appendFileSync(join(stage.folder, 'rackhand.yaml'), `${key}: ${JSON.stringify(value)}\n`);
  }
  stage.useCloud({ ...(await sandbox('env')), ...lab.env });
  await stage.startWorker();

  const sides = {
    async rackhand(ids, concurrency) {
      const hooks = [{ type: 'check', name: 'serving', when: 'after' }];
      const input = { onlyIf: 'outdated', run: ['upgrade'], rebootIf: 'needsReboot', hooks };
      const each = { workflow: 'maintainMachine', input };
      const result = await stage.run('runFleet', { select: { cloud: 'lab', kind: 'host', ids }, each, concurrency });
      if (result.succeeded !== ids.length) throw new Error(`The fleet failed: ${JSON.stringify(result)}`);
    },
    ansible(names, serial) {
      const ask = (name) => ({ shell: SCRIPTS[name], register: name, failed_when: `${name}.rc > 1` });
      const work = [{ shell: SCRIPTS.upgrade }, ask('needsReboot'), { shell: SCRIPTS.serving }];
      const tasks = [ask('outdated'), { block: work, when: 'outdated.rc == 0' }];
      writeFileSync(join(stage.folder, 'patch.yml'), JSON.stringify([{ hosts: 'all', serial, tasks }]));
      return lab.ansible(`--inventory=${names.map((name) => `${name}-ansible`).join()},`, 'patch.yml');
    },
  };

  async function patch(side, round, durations, atOnce) {
    const files = durations.map((seconds, login) => {
      mkdirSync(lab.homeOf(login), { recursive: true });
      chownSync(lab.homeOf(login), NOBODY, NOBODY);
      const file = join(lab.homeOf(login), 'pending');
      writeFileSync(file, seconds.toFixed(2));
      return file;
    });
    const seconds = await timed(() => sides[side](namesOf(round, durations.length), atOnce));
    if (files.some(existsSync)) throw new Error(`${side} left a host unpatched`);
    return seconds;
  }

  async function compare(name, run, durations, atOnce) {
    const measure = (side) => async () => ({
      [side + name]: await patch(side, name.toLowerCase() + run, durations, atOnce),
    });
    return sideBySide(run, Object.keys(sides).map(measure));
  }

  async function timeRounds() {
    for (const side of Object.keys(sides)) await patch(side, 'warm', [0], 1);
    return repeat(runs, async (run) => {
      const uneven = Array.from({ length: stage.scaled(HOSTS, 3) }, (_, login) => secondsFor(run, login));
      return {
        ...(await compare('Instant', run, Array(stage.scaled(HOSTS_IN_TURN)).fill(0), 1)),
        ...(await compare('Uneven', run, uneven, 3)),
      };
    });
  }

  const waits = await startWaits(stage, sandbox, lab);
  const [samples, actions] = await Promise.all([timeRounds(), countActions(stage, waits)]);
  return samples.map((sample) => ({ ...sample, ...actions }));
};

/** Each has a namespace and a worker of its own, since Temporal counts Actions by namespace. */
async function startWaits(stage, sandbox, lab) {
  const { registerAttributes } = require(join(stage.dist, 'runtime', 'search-attributes.js'));
  const on = {};
  for (const namespace of WAITS) {
    on[namespace] = { client: new Client({ connection: stage.client.connection, namespace }) };
    await stage.startWorker(undefined, namespace);
    await registerAttributes(on[namespace].client);
  }
  const [{ input }] = terminations(await sandbox('addHeldServers', 1));
  const waits = [
    await stage.start('maintainMachine', { cloud: 'lab', hostId: `host-${HOSTS}.long`, run: ['long'] }, on.command),
    await stage.start('terminateServer', input, on.waiting),
  ];
  await sandbox('untilAllHeld');
  const begun = until('the long command', () => existsSync(join(lab.homeOf(HOSTS), 'begun')));
  await Promise.race([begun, waits[0].result()]);
  return waits;
}

async function countActions(stage, waits) {
  const bills = () => Promise.all(WAITS.map((name) => stage.billed(name)));
  await sleep(AGED_MS);
  const before = await bills();
  await sleep(COUNTED_MS);
  const after = await bills();
  for (const handle of waits) {
    if ((await handle.describe()).status.name !== 'RUNNING') throw new Error(`${handle.workflowId} did not wait`);
  }
  const rate = (n) => ((after[n].actions - before[n].actions) * MINUTE_MS) / COUNTED_MS;
  return Object.fromEntries(WAITS.map((name, n) => [`${name}Actions`, rate(n)]));
}
