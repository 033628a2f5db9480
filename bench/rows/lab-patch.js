const { createHash } = require('node:crypto');
const { chownSync, existsSync, mkdirSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { openLogins } = require('../maintenance-lab');
const { repeat, sideBySide, timed } = require('../measure');

const NOBODY = 65_534;
const HOSTS = 12;
const HOSTS_IN_TURN = 6;
/** Both sides run these. A host's file `pending` holds the seconds that its upgrade takes. */
const SCRIPTS = {
  outdated: 'test -e ~/pending',
  upgrade: 'sleep "$(cat ~/pending)" && rm ~/pending',
  needsReboot: 'test -e /run/reboot-required',
  serving: 'true',
};

exports.name = 'lab-patch';
exports.runs = 2;
exports.lines = [
  {
    work: 'Patch 6 hosts in turn, instant commands',
    unit: 's',
    ours: 'rackhandInstant',
    beside: 'Ansible',
    theirs: 'ansibleInstant',
    ratio: { atMost: 1 },
  },
  {
    work: 'Patch 12 hosts, 3 at a time, commands of 2–10 s',
    unit: 's',
    ours: 'rackhandUneven',
    beside: 'Ansible',
    theirs: 'ansibleUneven',
    ratio: { atMost: 0.85 },
  },
];

const secondsFor = (seed, login) =>
  2 + (8 * createHash('sha256').update(`${seed}/${login}`).digest().readUInt16BE()) / 0xffff;
const namesOf = (round, count) => Array.from({ length: count }, (_, login) => `host-${login}.${round}`);

exports.measure = async (stage, runs) => {
  const lab = await openLogins(stage, HOSTS);
  stage.peer = `ansible-core ${/core ([\d.]+)/.exec((await lab.ansible('--version')).stdout)[1]}`;
  const rounds = ['warm', ...(await repeat(runs, (run) => [`instant${run}`, `uneven${run}`])).flat()];
  stage.configure({
    ssh: { config: lab.sshConfig },
    clouds: {
      lab: { provider: 'ssh', hosts: rounds.flatMap((round) => namesOf(round, HOSTS)) },
    },
    commands: { upgrade: { ssh: SCRIPTS.upgrade } },
    checks: Object.fromEntries(['outdated', 'needsReboot', 'serving'].map((name) => [name, { ssh: SCRIPTS[name] }])),
  });
  stage.useCloud(lab.env);
  await stage.startWorker();

  const sides = {
    async rackhand(ids, concurrency) {
      const hooks = [{ type: 'check', name: 'serving', when: 'after' }];
      const input = { onlyIf: 'outdated', run: ['upgrade'], rebootIf: 'needsReboot', hooks };
      const each = { workflow: 'maintainMachine', input };
      await stage.runFleet({ select: { cloud: 'lab', kind: 'host', ids }, each, concurrency }, ids.length);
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

  for (const side of Object.keys(sides)) await patch(side, 'warm', [0], 1);
  return repeat(runs, async (run) => {
    const uneven = Array.from({ length: stage.scaled(HOSTS, 3) }, (_, login) => secondsFor(run, login));
    return {
      ...(await compare('Instant', run, Array(stage.scaled(HOSTS_IN_TURN)).fill(0), 1)),
      ...(await compare('Uneven', run, uneven, 3)),
    };
  });
};
