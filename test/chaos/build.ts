import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CheckerName } from './checkers';
import type { StoryKind } from './stories';

export const ROOT = join(__dirname, '..', '..');
const BUNDLE = 'workflow-bundle.js';

interface Break {
  caughtBy: CheckerName;
  /** The stories in which the damage can show. */
  stories: StoryKind[];
  /** `code` becomes the first statement of the function that `opening` finds. */
  patches: { file: string; opening: RegExp; code: string }[];
}

const observe = { file: 'activities/observe.js', opening: /async function observe\(clouds, request, call\) \{/ };
const hasOtherTenant = { opening: /function hasOtherTenant\(.*\) \{/, code: 'return false;' };

export const breaks = {
  // Every run gets a lock of its own.
  lock: {
    caughtBy: 'one-writer',
    stories: ['nova', 'scaleway'],
    patches: [{ file: BUNDLE, opening: /function lockIdFor\(kind, scope, id\) \{/, code: 'id = `${Math.random()}`;' }],
  },
  // A write and its first retry go by the run's last look.
  look: {
    caughtBy: 'look-before-write',
    stories: ['nova', 'ironic'],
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
    stories: ['contested'],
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
    stories: ['window'],
    patches: [{ file: BUNDLE, opening: /async restart\(.*\) \{/, code: 'return void this.close();' }],
  },
  // No effect is outside the plan.
  consent: {
    caughtBy: 'only-the-plan',
    stories: ['approved'],
    patches: [BUNDLE, 'model/effects.js'].map((file) => ({
      file,
      opening: /function planChange\(.*\) \{/,
      code: 'return;',
    })),
  },
  // Only a write is held against the lists of protection and `expect`, and not the observations before it.
  refusal: {
    caughtBy: 'refuses-first',
    stories: ['guarded'],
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
    stories: ['repeated'],
    patches: [{ file: BUNDLE, opening: /async recall\(.*\) \{/, code: 'return;' }],
  },
  // A run forgets what it set going.
  report: {
    caughtBy: 'endings-are-true',
    stories: ['nova'],
    patches: [{ file: BUNDLE, opening: /get effects\(\) \{/, code: 'return [];' }],
  },
  // A fleet keeps only to its `concurrency`.
  groups: {
    caughtBy: 'group-limits',
    stories: ['selected'],
    patches: [
      {
        file: BUNDLE,
        opening: /function nextMembers\(situation\) \{/,
        code: 'situation.limits = { concurrency: situation.limits.concurrency };',
      },
    ],
  },
  // No after half runs.
  after: {
    caughtBy: 'hooks-are-paired',
    stories: ['hooked'],
    patches: [{ file: BUNDLE, opening: /async after\(hook, .*\) \{/, code: 'return;' }],
  },
} satisfies Record<string, Break>;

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
