import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CheckerName } from './checkers';
import type { Provocation } from './stories/provocations';

export const ROOT = join(__dirname, '..', '..');
const BUNDLE = 'workflow-bundle.js';

interface Break {
  caughtBy: CheckerName;
  /** `code` becomes the first statement of the function that `opening` finds. */
  patches: { file: string; opening: RegExp; code: string }[];
}

const observe = { file: 'activities/observe.js', opening: /async function observe\(clouds, request, call\) \{/ };
const hasOtherTenant = { opening: /function hasOtherTenant\(.*\) \{/, code: 'return false;' };

/** Each is played with the provocation of the same name. */
export const breaks = {
  // Every run gets a lock of its own.
  lock: {
    caughtBy: 'one-writer',
    patches: [{ file: BUNDLE, opening: /function lockIdFor\(kind, scope, id\) \{/, code: 'id = `${Math.random()}`;' }],
  },
  // A write and its first retry go by the run's last look.
  look: {
    caughtBy: 'look-before-write',
    patches: [
      {
        ...observe,
        code: `if (!call.real) {
          const { activityType, attempt, workflowExecution } = require('@temporalio/activity').activityInfo();
          const [looks, key] = [(observe.looks ??= {}), JSON.stringify([workflowExecution, request.goal])];
          if (/write/i.test(activityType) && attempt <= 2 && looks[key]?.next.name === request.step) return looks[key];
          return (looks[key] = await observe(clouds, request, { ...call, real: true }));
        }`,
      },
    ],
  },
  // A teardown takes whoever has the host for its own tenant.
  tenancy: {
    caughtBy: 'next-tenant',
    patches: [
      { ...hasOtherTenant, file: BUNDLE },
      { ...hasOtherTenant, file: 'model/stored/observation.js' },
      {
        ...observe,
        code: `if (!call.real && request.goal.kind === 'hostReleased') {
          const { facts } = await observe(clouds, request, (call = { ...call, real: true }));
          request = { ...request, trail: [], goal: { ...request.goal, tenancy: facts.tenancy ?? null } };
        }`,
      },
    ],
  },
  // The window closes without a start.
  power: {
    caughtBy: 'power-as-found',
    patches: [{ file: BUNDLE, opening: /async restart\(.*\) \{/, code: 'return void this.close();' }],
  },
  // No effect is outside the plan.
  consent: {
    caughtBy: 'only-the-plan',
    patches: [BUNDLE, 'model/effects.js'].map((file) => ({
      file,
      opening: /function planChange\(.*\) \{/,
      code: 'return;',
    })),
  },
  // Only a write is held against the lists of protection and `expect`, and not the observations before it.
  refusal: {
    caughtBy: 'refuses-first',
    patches: [
      {
        file: 'activities/gate.js',
        opening: /function gate\(clouds, request, observation\) \{/,
        code: `if (require('@temporalio/activity').activityInfo().activityType === 'observe') return observation;`,
      },
    ],
  },
  // A repeated run takes itself for the first.
  repeat: {
    caughtBy: 'acts-once',
    patches: [{ file: BUNDLE, opening: /async recall\(.*\) \{/, code: 'return;' }],
  },
  // A run forgets what it set going.
  report: {
    caughtBy: 'endings-are-true',
    patches: [{ file: BUNDLE, opening: /get effects\(\) \{/, code: 'return [];' }],
  },
  // A fleet starts all its members at once.
  pace: {
    caughtBy: 'fleets-keep-pace',
    patches: [
      {
        file: BUNDLE,
        opening: /function nextMembers\(situation\) \{/,
        code: 'situation.limits = { concurrency: 100 };',
      },
    ],
  },
  // No after half runs.
  after: {
    caughtBy: 'hooks-are-paired',
    patches: [{ file: BUNDLE, opening: /async after\(hook, .*\) \{/, code: 'return;' }],
  },
  // A `planId` covers the members and their effects, and nothing else.
  job: {
    caughtBy: 'whole-job',
    patches: [
      { file: 'activities/fleet/job-digest.js', opening: /function jobDigest\(.*\) \{/, code: "return 'any';" },
    ],
  },
  // Every window is always open.
  window: {
    caughtBy: 'within-window',
    patches: [
      { file: 'model/maintenance-window.js', opening: /function windowAt\(.*\) \{/, code: 'return { open: true };' },
    ],
  },
  // A reboot counts as harmless to a Node.
  drain: {
    caughtBy: 'drained-first',
    patches: [{ file: BUNDLE, opening: /function takesDown\(.*\) \{/, code: 'return false;' }],
  },
  // Every machine counts as healthy.
  health: {
    caughtBy: 'out-until-healthy',
    patches: [{ file: BUNDLE, opening: /get healthy\(\) \{/, code: 'return true;' }],
  },
  // No policy covers any machine.
  room: {
    caughtBy: 'within-limits',
    patches: [{ file: 'activities/census/cover.js', opening: /function policiesOn\(.*\) \{/, code: 'return [];' }],
  },
  // A limit counts only what Rackhand has out.
  census: {
    caughtBy: 'within-limits',
    patches: [{ file: 'model/tallies.js', opening: /function tallyOf\(.*\) \{/, code: 'unavailable = [];' }],
  },
  // The ledger is never told that a machine was left out.
  attention: {
    caughtBy: 'nothing-unseen',
    patches: [{ file: BUNDLE, opening: /leaveOut\(why, .*\) \{/, code: 'return this.leave(false);' }],
  },
  // No freeze is ever found.
  freeze: {
    caughtBy: 'nothing-while-frozen',
    patches: [{ file: 'activities/freeze/watch.js', opening: /function findFreeze\(.*\) \{/, code: 'return;' }],
  },
  // A command is started a second time.
  once: {
    caughtBy: 'commands-run-once',
    patches: [
      {
        file: 'activities/commands/run.js',
        opening: /async start\(command, run\) \{/,
        code: 'await command.start(run, this.call);',
      },
    ],
  },
  // A silence is left to lapse.
  silence: {
    caughtBy: 'silences-end',
    patches: [{ file: 'providers/commands/alertmanager.js', opening: /async end\(.*\) \{/, code: 'return;' }],
  },
} satisfies Record<Provocation, Break>;

export type BreakName = keyof typeof breaks;

/** A copy of the build with one safeguard taken out. */
export function damage(dist: string, name: BreakName) {
  const copy = `${dist}-without-${name}`;
  cpSync(dist, copy, { recursive: true });
  for (const { file, opening, code } of breaks[name].patches) {
    const source = readFileSync(join(copy, file), 'utf8');
    const found = source.match(new RegExp(opening, 'g'))?.length ?? 0;
    if (found !== 1) throw new Error(`The break "${name}" no longer applies: ${file} has ${found} of ${opening}.`);
    const patched = source.replace(opening, (line) => `${line} ${code.replaceAll('\n', ' ')}`);
    writeFileSync(join(copy, file), patched);
  }
  return copy;
}
