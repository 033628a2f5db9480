import { randomUUID } from 'node:crypto';
import { formatDuration, MINUTE } from '../../contract/duration';
import type { HostPower } from '../../model/stored/goal';
import type { Facts, SentStep } from '../../model/stored/observation';
import type { LiveObservation, Read } from '../cloud';
import type { Machine } from '../commands/machine';
import { lastLines, quoting } from '../commands/output';
import { endedWith } from '../commands/program';
import { readRecord, standingOf, startOnce } from '../commands/records';
import { type Ssh, Unreachable } from '../commands/ssh';
import { identityOf } from '../commands/variables';
import { reached, refuse, step, waitFor } from '../next';

const SHUTDOWN_MS = 10 * MINUTE;
/** Above this, a signal ended the script, as the shutdown itself may. */
const MAX_OWN_STATUS = 128;

export interface PlainHost {
  ssh: Ssh;
  machine: Machine;
  facts: Facts;
  rebootScript: string;
}

/** The revision is the boot ID, and only a new one proves a reboot. */
export async function hostPower(host: PlainHost, goal: HostPower, read: Read): Promise<LiveObservation> {
  const { ssh, machine } = host;
  const sent = read.sentSteps.find(({ name }) => name === 'reboot');
  if (sent) return afterReboot(host, sent, read);
  const { bootId, running } = await standingOf(ssh, machine, read);
  if (goal.power === 'on') return up(host, bootId, reached);
  if (running.length > 0) return up(host, bootId, waitFor(`command "${running[0]}" to end on ${machine.name}`));
  const reboot = step('reboot', `Reboot host ${machine.name}`, ['stop'], async (call) => {
    const key = randomUUID();
    await startOnce(
      ssh,
      machine,
      key,
      { name: 'reboot', text: host.rebootScript, variables: identityOf(machine), bootId },
      call,
    );
    return { memo: key };
  });
  return up(host, bootId, reboot);
}

async function afterReboot(host: PlainHost, sent: SentStep, read: Read): Promise<LiveObservation> {
  const { ssh, machine } = host;
  const changing = { stamp: sent.stamp, facts: { ...host.facts, power: 'changing' } } as const;
  const record = await readRecord(ssh, machine, typeof sent.memo === 'string' ? sent.memo : '', read).catch(
    (error: unknown) => {
      if (error instanceof Unreachable) return error;
      throw error;
    },
  );
  if (record instanceof Unreachable) {
    return {
      ...changing,
      state: 'unreachable',
      message: record.message,
      next: waitFor(`host ${machine.name} to come back`),
    };
  }
  if (record.bootId !== sent.stamp) return up(host, record.bootId, reached);
  if (record.state === 'ended' && record.status !== 0 && record.status <= MAX_OWN_STATUS) {
    const message = quoting(
      `The reboot script of ${machine.name} ${endedWith(record.status)}`,
      lastLines(record.output),
    );
    return up(host, record.bootId, refuse('OperationFailed', message));
  }
  if (Date.now() - (sent.at ?? Infinity) > SHUTDOWN_MS) {
    const message = `Host ${machine.name} has the same boot ID ${formatDuration(SHUTDOWN_MS)} after its reboot script ran.`;
    return up(host, record.bootId, refuse('OperationFailed', message));
  }
  return { ...changing, state: 'rebooting', next: waitFor(`host ${machine.name} to go down`) };
}

function up({ facts }: PlainHost, bootId: string, next: LiveObservation['next']): LiveObservation {
  return { state: 'up', stamp: bootId, facts: { ...facts, power: 'on' }, next };
}
