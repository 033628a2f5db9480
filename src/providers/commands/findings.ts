import type { CheckEntry, CommandEntry } from '../../config/commands';
import { SECOND } from '../../contract/duration';
import { messageOf } from '../../contract/text';
import type { Finding } from '../../model/stored/check';
import type { Call } from '../cloud';
import type { Clouds } from '../registry';
import { Play } from './ansible';
import type { Machine } from './machine';
import { authorizationOf } from './monitoring-api';
import { findProgram } from './program';
import { samplesOf } from './prometheus';
import { standingOf } from './records';
import type { Ssh } from './ssh';
import { onWorker } from './variables';

const TIMEOUT_MS = 20 * SECOND;
/** Stands in for a machine where none is contacted. */
const example: Machine = {
  cloud: 'example',
  id: 'example',
  name: 'example',
  address: '192.0.2.1',
  login: { host: 'example.invalid' },
};

/** For `rackhand check`. Runs no command, and no check's script or program. */
export function checkCommands(clouds: Clouds, reachedClouds: string[]): Promise<Finding[]> {
  const { commands, checks, alertmanagers } = clouds.commandSettings;
  return Promise.all([
    ...[...commands].map(([name, entry]) =>
      finding(`Command ${name}`, (call) => {
        clouds.command(name);
        return tryEntry(entry, clouds.ssh, call);
      }),
    ),
    ...[...checks].map(([name, entry]) => finding(`Check ${name}`, (call) => tryEntry(entry, clouds.ssh, call))),
    ...[...alertmanagers.keys()].map((name) =>
      finding(`Alertmanager ${name}`, (call) => clouds.alertmanager(name).check(call)),
    ),
    ...reachedClouds
      .filter((name) => clouds.sshHostOf(name) !== undefined)
      .map((name) => finding(`sshHost of ${name}`, (call) => trySshHost(clouds, name, call))),
  ]);
}

async function finding(subject: string, attempt: (call: Call) => Promise<string>): Promise<Finding> {
  try {
    return ['ok', subject, await attempt({ purpose: 'act', signal: AbortSignal.timeout(TIMEOUT_MS) })];
  } catch (error) {
    return ['FAIL', subject, messageOf(error)];
  }
}

async function tryEntry(entry: CommandEntry | CheckEntry, ssh: Ssh, call: Call): Promise<string> {
  const { how } = entry;
  switch (how.kind) {
    case 'ssh':
      return `runs through ${findProgram('ssh', ssh)}`;
    case 'exec':
      return `runs ${findProgram(how.argv[0] ?? '', onWorker(entry, ssh.env, example))}`;
    case 'ansible':
      await new Play(entry, how, ssh, example).checkSyntax(call);
      return `ansible-playbook accepts ${how.playbook}`;
    case 'prometheus':
      await samplesOf(how, authorizationOf(entry.node, ssh.env), example, call);
      return `Prometheus at ${how.url.origin} accepts the query`;
  }
}

async function trySshHost(clouds: Clouds, name: string, call: Call): Promise<string> {
  const { server, host } = clouds.get(name).listings ?? {};
  const listed = await (server ?? host)?.(call, {});
  const facts = listed?.find(({ power }) => power === 'on');
  if (!facts) return 'not tried, since no machine runs';
  const machine = await clouds.machine(name, facts);
  await standingOf(clouds.ssh, machine, call);
  return `logs in to ${machine.login?.host}, the one machine that was tried`;
}
