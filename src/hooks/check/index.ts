/* eslint-disable no-restricted-syntax -- The steps read the clock on the worker. */
import { formatDuration, SECOND } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import { defineHook, type HalfWorker, type HookCall, type Worker } from '../definition';

const MAX_GAP_MS = 5 * SECOND;
/** Beyond the gap: after a longer pause, as when a worker has stopped, earlier answers no longer count. */
const MAX_PAUSE_MS = 15 * SECOND;

interface Spec {
  name: string;
  for?: number;
}

/** While the check has said yes, in epoch milliseconds. */
interface Streak {
  from: number;
  to: number;
}

async function awaitYes(
  { machine: { ref, mayBeUnreachable }, event }: HookCall,
  worker: HalfWorker<Spec>,
): Promise<void> {
  const { spec, clouds, signal, notes } = worker;
  if (!ref) return;
  const call = { purpose: 'poll', signal } as const;
  const check = clouds.check(spec.name);
  const machine = await clouds.machine(ref.cloud, ref);
  const forMs = spec.for ?? check.defaultForMs;
  for (let gapMs = SECOND / 2; ; gapMs = Math.min(gapMs * 1.5, MAX_GAP_MS)) {
    const askedAt = Date.now();
    const { answer, message } = await check.ask(machine, call);
    const earlier = notes.streak as Streak | undefined;
    const from = earlier && askedAt - earlier.to < MAX_GAP_MS + MAX_PAUSE_MS ? earlier.from : askedAt;
    notes.streak = answer === 'yes' ? { from, to: Date.now() } : undefined;
    if (answer === 'yes' && askedAt - from >= forMs) return;
    const mayGoOn = answer !== 'yes' && event.event === 'before' && mayBeUnreachable;
    // A login that is refused shows a machine that is up.
    if (mayGoOn && (await clouds.isUnreachable(machine, call).catch(() => false))) return;
    const isBlocked = answer !== 'yes';
    await worker.pause(gapMs, `${waitingFor(spec.name, forMs)}${isBlocked ? `. ${message}` : ''}`, isBlocked);
  }
}

/** No before half would show a mistyped label, and the machine would be changed first. Returns a lesser fault. */
async function tryQuery({ machine }: HookCall, { spec, clouds, signal }: Worker<Spec>): Promise<string | undefined> {
  const { ref, needsRepair, planned } = machine;
  const check = clouds.check(spec.name);
  // A machine that is down or is to be replaced may rightly have no samples yet.
  if (!check.isQuery || !ref || needsRepair || planned === 'destroy' || machine.isRedeployed) return undefined;
  const verdict = await check.ask(await clouds.machine(ref.cloud, ref), { purpose: 'act', signal });
  if (verdict.hasNoSample) throw new Refusal('InvalidInput', verdict.message);
  return verdict.answer === 'error' ? verdict.message : undefined;
}

function sayingYes(name: string, forMs = 0): string {
  return `check "${name}" to say yes${forMs > 0 ? ` for ${formatDuration(forMs)}` : ''}`;
}

function waitingFor(name: string, forMs?: number): string {
  return `Waiting for ${sayingYes(name, forMs)}`;
}

export const check = defineHook({
  schema: ({ z, label, duration, timeout }) =>
    z
      .strictObject({
        type: z.literal('check'),
        name: label.describe('A check of rackhand.yaml'),
        when: z.enum(['before', 'after']).optional().describe('Both by default'),
        for: duration
          .refine((ms) => ms >= SECOND, 'must be at least a second, with its unit, as in "90s"')
          .optional()
          .describe('How long it must say yes; by default 90s for Prometheus'),
        timeout,
      })
      .refine((spec) => (spec.for ?? 0) < spec.timeout, 'for must be shorter than timeout'),
  title: ({ name, when }) => `check ${name}${when === 'before' ? ' (before)' : ''}`,
  validate({ name, timeout, for: forMs }, clouds) {
    const { defaultForMs } = clouds.check(name);
    if ((forMs ?? defaultForMs) < timeout) return;
    const wait = sayingYes(name, defaultForMs);
    throw new Refusal('InvalidInput', `A timeout of ${formatDuration(timeout)} is too short for ${wait}.`);
  },
  suitsVolumes: false,
  givesNoWork: true,
  neverNull: ['for'],
  onWorker: {
    isOnlyAfter: ({ when }) => when === 'after',
    describe: ({ name }) => ({ summary: `Wait for ${sayingYes(name)}`, activity: waitingFor(name) }),

    async plan(call, worker) {
      const { ref, needsRepair } = call.machine;
      const { spec, clouds, signal } = worker;
      const { name, when } = spec;
      await clouds.planWork({ machine: ref, checks: [name], login: needsRepair ? undefined : 'tried' }, signal);
      const sentence = `Wait for ${sayingYes(name, spec.for ?? clouds.check(name).defaultForMs)}.`;
      return {
        before: when === 'after' || needsRepair ? [] : [sentence],
        after: when === 'before' ? [] : [sentence],
        warning: when === 'after' ? await tryQuery(call, worker) : undefined,
      };
    },

    async before(call, worker) {
      if (!call.machine.needsRepair) await awaitYes(call, worker);
    },

    async after(call, worker) {
      const isDue = worker.spec.when !== 'before';
      // What was never disrupted is put back at once.
      if (isDue && call.healthy && (call.state !== 'untouched' || !call.failed)) await awaitYes(call, worker);
      return { keptOut: isDue && !call.healthy };
    },
  },
});
