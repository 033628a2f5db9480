import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration, MINUTE, SECOND } from '../../contract/duration';
import type { CommandActivities, MachineRef } from '../../model/stored/commands';
import type { Call } from '../../providers/cloud';
import { runningHere } from '../../providers/commands/command';
import type { Machine } from '../../providers/commands/machine';
import { unlessReached } from '../../providers/commands/reach';
import { standingOf } from '../../providers/commands/records';
import { Unreachable } from '../../providers/commands/ssh';
import { planWork } from '../../providers/commands/work';
import { CallFailure, Refusal } from '../../providers/errors';
import type { Clouds } from '../../providers/registry';
import { showingActivity } from '../activity-line';
import { ageing } from '../ageing';
import { callingProvider } from '../failed-calls';
import type { Heartbeat } from '../heartbeat';
import { CommandTry } from './run';

const OLD_BOOT_LIMIT_MS = 10 * MINUTE;
const MAX_POLL_MS = 6 * SECOND;

export function commandActivities(clouds: Clouds): CommandActivities {
  const callOf = ({ context }: Heartbeat): Call => ({ purpose: 'act', signal: context.cancellationSignal });
  const on = <T>(ref: MachineRef, work: (machine: Machine, heartbeat: Heartbeat) => Promise<T>): Promise<T> =>
    callingProvider(ref.cloud, async (heartbeat) => work(await clouds.machine(ref.cloud, ref), heartbeat));

  return {
    planWork: ageing((request) =>
      callingProvider(request.machine?.cloud ?? '', (heartbeat) => planWork(clouds, request, callOf(heartbeat))),
    ),

    runCommand: ageing((request) =>
      callingProvider(request.cloud, (heartbeat) =>
        showingActivity(heartbeat, (show) => new CommandTry(clouds, request, heartbeat, show).result()),
      ),
    ),

    prepareReboot: ageing(({ machine: ref, check, logsIn }) =>
      on(ref, async (machine, heartbeat) => {
        const call = callOf(heartbeat);
        const verdict = check === undefined ? undefined : await clouds.check(check).ask(machine, call);
        // An upgrade may restart sshd.
        if (verdict?.unreachable) throw new CallFailure(verdict.message);
        if (verdict?.answer === 'error') throw new Refusal('OperationFailed', verdict.message);
        if (verdict?.answer === 'no') return { isNeeded: false };
        // A cloud that reboots over ssh reads the boot ID itself.
        if (!machine.login || clouds.get(ref.cloud).machine) return { isNeeded: true };
        const standing = standingOf(clouds.ssh, machine, call);
        return { isNeeded: true, bootId: (await (logsIn ? standing : standing.catch(unlessReached)))?.bootId };
      }),
    ),

    awaitLogin: ageing(({ machine: ref, oldBootId }) =>
      on(ref, async (machine, heartbeat) => {
        const call = callOf(heartbeat);
        for (;;) {
          const standing = machine.login && (await standingOf(clouds.ssh, machine, call).catch(unlessPassing));
          const isReady =
            !machine.login || (standing && standing.bootId !== oldBootId && standing.running.length === 0);
          if (isReady && runningHere(machine).length === 0) return;
          if (standing && standing.bootId === oldBootId && heartbeat.elapsedMs > OLD_BOOT_LIMIT_MS) {
            const since = formatDuration(OLD_BOOT_LIMIT_MS);
            throw new Refusal('OperationFailed', `${machine.name} has the same boot ID ${since} after its reboot.`);
          }
          heartbeat.endIfAged();
          await sleep(Math.min(SECOND / 2 + heartbeat.elapsedMs / 10, MAX_POLL_MS), undefined, { signal: call.signal });
        }
      }),
    ),
  };
}

function unlessPassing(error: unknown): undefined {
  if (error instanceof Unreachable && !error.options.lasting) return undefined;
  throw error;
}
