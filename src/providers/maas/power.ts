import { isShutdownOverdue } from '../../model/goals';
import type { HostPower } from '../../model/stored/goal';
import type { Refuse } from '../../model/stored/observation';
import type { Call, LiveNext, LiveObservation } from '../cloud';
import { AttemptFailure } from '../errors';
import { noEffects, reached, refuse, step, waitFor } from '../next';
import { bmcErrorOf } from './errors';
import { hasPowerControl } from './machine';
import { lastSent, ObservedMachine } from './observed';
import { isChanging } from './status';
import { powerOffStep, shutDownStep } from './steps';

export async function hostPower(observed: ObservedMachine, goal: HostPower): Promise<LiveObservation> {
  const { machine, read } = observed;
  if (!hasPowerControl(machine)) {
    return observed.observation(
      refuse('Unsupported', `MAAS has no control over the power of machine ${observed.label}.`),
    );
  }
  if (isChanging(machine.status)) return observed.observation(observed.waitToSettle());

  try {
    const power = await askBmc(observed, read);
    // While a system shuts down its power stays on, so only the log shows that a request with no reply arrived.
    const loggedStamp = async (): Promise<string> => `${power}/${(await observed.log()).powerOffId}`;
    const asked = lastSent(read.sentSteps, 'shut-down');
    const wasLost = asked?.unconfirmed && asked.stamp === (await loggedStamp());
    const next = route(observed, goal, power, (wasLost ? undefined : asked?.at) ?? goal.shutdownAskedAt);
    const stamp = next.kind === 'step' && next.name === 'shut-down' ? await loggedStamp() : power;
    const facts = { power: next.kind === 'wait' ? 'changing' : power } as const;
    return { ...observed.observation(next, { facts }), stamp };
  } catch (error) {
    if (!(error instanceof AttemptFailure)) throw error;
    // The observation before the step has just asked the BMC, and asking again could lock its account.
    const query = step('query-power', `Ask the BMC of machine ${observed.label} for its power`, noEffects, () =>
      Promise.reject(error),
    );
    const next = machine.locked ? observed.refuseLocked() : query;
    return { ...observed.observation(next, { facts: { power: 'unknown' } }), message: error.message };
  }
}

/** Throws `AttemptFailure` unless the BMC says on or off. */
export async function askBmc({ api, machine, label }: ObservedMachine, call: Call): Promise<'on' | 'off'> {
  const power = await api.queryPower(machine.id, call);
  if (power === 'on' || power === 'off') return power;
  throw new AttemptFailure(
    'OperationFailed',
    `MAAS could not read the BMC of machine ${label}: its power is "${power}"`,
  );
}

/** A reboot is off, then on: MAAS's one-call power cycle leaves no trace, so a lost reply could repeat it. */
function route(observed: ObservedMachine, goal: HostPower, power: 'on' | 'off', askedAt: number | undefined): LiveNext {
  const { api, machine, label, read } = observed;
  const rebooted = goal.power === 'reboot' && power === 'on' && lastSent(read.sentSteps, 'power-on');
  if (rebooted) return reached;
  if (power === 'on' && askedAt !== undefined && !isShutdownOverdue(askedAt) && !lastSent(read.sentSteps, 'power-on'))
    return waitFor(`machine ${label} to shut down`, { abortable: true });
  if (power === goal.power) return reached;
  if (machine.locked) return observed.refuseLocked();
  const refusal = goal.power === 'off' ? undefined : refusalToStart(observed);
  if (refusal) return refusal;
  // Of MAAS's drivers only IPMI can ask. The others would take the request for a cut.
  const asks = !goal.force && machine.power_type === 'ipmi' && askedAt === undefined;
  if (power === 'on') return asks ? shutDownStep(observed) : powerOffStep(observed);
  return step('power-on', `Power on machine ${label}`, noEffects, (call) =>
    api.operate(machine.id, 'power_on', {}, call, bmcErrorOf),
  );
}

function refusalToStart({ machine, label }: ObservedMachine): Refuse | undefined {
  const conflict = (why: string): Refuse =>
    refuse('Conflict', `Machine ${label} cannot be powered on or rebooted: ${why}.`);
  if (machine.status === 'Allocated') return conflict('it is Allocated, so MAAS would deploy it');
  if (machine.ephemeral_deploy) return conflict('it is deployed in memory, so MAAS would deploy it anew');
  if (!machine.owner) return conflict(`it is "${machine.state}", and MAAS starts only machines that have an owner`);
  return undefined;
}
