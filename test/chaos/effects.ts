import type { Effect } from '../../src/contract/effects';
import type { Call, Evidence } from './evidence';
import { LEAVE, RETURN } from './guests';
import { MAX_LAG_MS } from './provider-faults';

export type SeenEffect = Pick<Effect, 'action' | 'id'> & { write: Call; tenant?: string };

/** Each service's requests that stop, delete or wipe, as `METHOD path query body`. */
const requests: Record<string, Partial<Record<Effect['action'], RegExp>>> = {
  nova: { stop: /"(os-stop|reboot)"/, delete: /^DELETE \S*\/servers\/[\w-]+ |"forceDelete"/ },
  cinder: { delete: /^DELETE \S*\/volumes\/[\w-]+ / },
  scaleway: { stop: /"(poweroff|reboot|stop_in_place)"/, delete: /^DELETE |"terminate"/ },
  ironic: { stop: /power off|rebooting/, wipe: /"target":"(deleted|undeploy)"/, delete: /^DELETE \S*\/nodes\/[\w-]+ / },
  maas: { stop: /power_(off|cycle)/, wipe: /(op-|"op":")release/, delete: /^DELETE / },
  'equinix-metal': { wipe: /^DELETE / },
};

/** What the accepted writes did that a person must consent to, judged by the requests and by what they met. */
export function effectsOf(evidence: Evidence, writes = evidence.writes): SeenEffect[] {
  return writes.filter(({ accepted }) => accepted).flatMap((write) => [...effectsOfWrite(evidence, write)]);
}

function* effectsOfWrite(evidence: Evidence, write: Call): Iterable<SeenEffect> {
  const { service, method, path, query, body, resource: id, run } = write;
  const text = `${method} ${path} ${JSON.stringify([query, body])}`;
  const does = (action: Effect['action']) => requests[service]?.[action]?.test(text);
  const met = evidence.before(write);
  if (met.role === 'local root' || undoesDeployment(write)) return;

  const isHost = service === 'ironic' || service === 'maas';
  const isInUse = !isHost || met.tenant || run.input.power;
  // Only a run that saw the machine on asks for a reboot, however lately it came on.
  const isReboot = does('stop') && /"(soft )?reboot|power_cycle/.test(text);
  const wasOn = isReboot ? met.power === 'on' : evidence.wasPlain(write, ({ power }) => power === 'on');
  if ((does('stop') || does('delete')) && isInUse && wasOn) yield { action: 'stop', id, write };
  if (does('wipe')) yield { action: 'wipe', id, write, tenant: met.tenant ?? undefined };
  if (!does('delete')) return;
  yield { action: 'delete', id, write };
  for (const volume of Object.entries(met).flatMap(([key, value]) => (key.startsWith('volume ') && value) || [])) {
    if (evidence.at(volume, write.at).role === 'root') yield { action: 'delete', id: volume, write };
  }
}

/** Clearing away a deployment that never came up is no effect. `next-tenant` sees to it that this is all it does. */
function undoesDeployment({ run, activity: { goal } }: Call) {
  if (goal.kind === 'hostReleased') return run.type === 'provisionHost' && !goal.redeploying;
  return goal.kind === 'hostProvisioned' || goal.kind === 'hostAllocated';
}

/** All but after commands, and the before commands of runs that only start a machine. */
export function disruptiveCommands(evidence: Evidence) {
  return evidence.commands.filter(({ run, resource, at, notes: { command } }) => {
    if (command !== LEAVE) return command !== RETURN;
    const wasOn = evidence.during(resource, run.from - MAX_LAG_MS, at).every(({ power }) => power === 'on');
    return wasOn && run.input.power !== 'on';
  });
}

/** A write to a cluster or a compute service, and not to the operation's own target. */
export function isForHook({ activity: { goal } }: Call) {
  return /^(node|compute|migration|serverMoved)/.test(goal.kind);
}

export function isStart({ activity: { goal } }: Call) {
  return 'power' in goal && goal.power === 'on';
}

export function isAmong({ action, id }: SeenEffect, effects: Effect[] = []) {
  return effects.some((effect) => effect.action === action && effect.id === id);
}
