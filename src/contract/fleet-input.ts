import { z } from 'zod';
import { machineFieldsIn } from '../hooks/schema';
import type { ResourceKind } from './effects';
import { Refusal } from './failures';
import { attribution, cloud, durationWithUnit, flag, label } from './fields';
import { groupBy } from './group-by';
import { fleetLimits } from './limits';
import { allProjects } from './listing';
import { maintenanceWindow } from './maintenance-window';
import { filters, hasFilter, match, NEEDS_A_FILTER } from './match';
import { explain } from './parse';
import { jsonBytes } from './text';

function upTo(most: number): z.ZodInt {
  const range = `must be from 1 to ${most}`;
  return z.int().min(1, range).max(most, range);
}

const select = z
  .strictObject({
    cloud,
    kind: z.enum(['server', 'volume', 'host']),
    max: upTo(fleetLimits.operations).default(25).describe('More matches than this are a `Conflict`'),
    includeManaged: z.boolean().optional().describe('Also delete volumes that Kubernetes manages'),
    allProjects,
    ...filters,
    except: match.optional().describe('Leave out those that match all of these filters'),
    oldest: upTo(fleetLimits.operations)
      .optional()
      .describe('Take only this many, oldest first; `max` applies to those'),
  })
  .refine(hasFilter, NEEDS_A_FILTER)
  .refine(({ kind, unattached }) => !unattached || kind === 'volume', {
    path: ['unattached'],
    message: 'is for volumes',
  })
  .refine(({ kind, power }) => !power || kind !== 'volume', { path: ['power'], message: 'is for servers and hosts' })
  .refine(({ kind, allProjects }) => !allProjects || kind !== 'host', {
    path: ['allProjects'],
    message: 'is for servers and volumes',
  })
  .describe('Which resources, instead of `operations`. All filters must hold');

const settings = z.strictObject({
  concurrency: upTo(fleetLimits.concurrency).default(10).describe('How many operations run at once'),
  maxFailures: z.int().min(0).default(0).describe('Start nothing more once more than this many have failed'),
  groupBy: groupBy.optional(),
  concurrencyPerGroup: upTo(fleetLimits.concurrency)
    .optional()
    .describe('How many members of one group may be unavailable'),
  concurrentGroups: upTo(fleetLimits.concurrency).optional().describe('How many groups may have an unavailable member'),
  canary: z.int().min(0).max(fleetLimits.operations).optional().describe('This many run first, one at a time'),
  cooldown: durationWithUnit.optional().describe('How long a finished operation still counts against every limit'),
  maintenanceWindow: maintenanceWindow.optional(),
  dryRun: flag('Read only, and return the plan'),
  requireApproval: flag('Show the plan, and wait for the signal `approve` or `reject`'),
  ...attribution,
});

export type FleetSettings = z.output<typeof settings>;
export type Selection = z.output<typeof select>;

/** What the checks of a fleet's input read of each operation's definition. */
type Rules = Record<
  string,
  {
    delayedBy: string | false;
    selection: { kinds: ResourceKind[]; singleTargetFields(input: Record<string, unknown>): string[] } | false;
  }
>;

type Schemas = Record<string, z.ZodObject>;
type Side<Schema, Which extends 'input' | 'output'> = Which extends 'input' ? z.input<Schema> : z.output<Schema>;

type Listed<Operations extends Schemas, Which extends 'input' | 'output'> = {
  [Name in keyof Operations]: {
    workflow: Name;
    input: Side<Operations[Name], Which>;
    taskQueue?: string;
    group?: string;
  };
}[keyof Operations];

type Each<Operations extends Schemas> = {
  [Name in keyof Operations]: {
    workflow: Name;
    input?: Partial<Omit<z.input<Operations[Name]>, 'cloud' | 'serverId' | 'hostId'>>;
    taskQueue?: string;
  };
}[keyof Operations];

type FleetInput<Operations extends Schemas, Which extends 'input' | 'output'> = Side<typeof settings, Which> & {
  operations?: Listed<Operations, Which>[];
  select?: Side<typeof select, Which>;
  each?: Each<Operations>;
};

/** A fleet's input, given those of the operations that it can hold. */
export function fleetInput<Operations extends Schemas>(
  operations: Operations,
  rules: Rules,
): z.ZodType<FleetInput<Operations, 'output'>, FleetInput<Operations, 'input'>> {
  const taskQueue = label.optional().describe("Left out, the fleet's own");
  const group = label.optional().describe('Its failure domain, whatever `groupBy` says');
  const entries = Object.entries(operations).map(([workflow, input]) =>
    z.strictObject({ workflow: z.literal(workflow), input, taskQueue, group }),
  );
  const entry = z.discriminatedUnion('workflow', entries as [(typeof entries)[number]], {
    error: ({ code }) =>
      code === 'invalid_union' ? `must be one of ${Object.keys(operations).join(', ')}` : undefined,
  });
  const each = z.strictObject({
    workflow: z.enum(Object.keys(operations).filter((name) => rules[name]?.selection)),
    input: z.record(z.string(), z.unknown()).optional().describe("That workflow's input, without `cloud` and the ID"),
    taskQueue,
  });
  const fleet = z.strictObject({
    operations: z
      .array(entry)
      .max(fleetLimits.operations)
      .optional()
      .describe('Each is `{workflow, input, taskQueue?, group?}`. Those on one server or volume run in this order'),
    select: select.optional(),
    each: each.optional().describe('What to run on every match'),
    ...settings.shape,
  });
  return fleet.superRefine((input, context) => {
    for (const problem of problemsOf(input, operations, rules)) context.addIssue({ code: 'custom', ...problem });
  }) as never;
}

export function checkFleetSize(raw: unknown): void {
  const refuse = (problem: string): never => {
    throw new Refusal('InvalidInput', `Invalid runFleet input: ${problem}; split it into several fleets.`);
  };
  const { operations } = (raw ?? {}) as { operations?: unknown };
  if (Array.isArray(operations) && operations.length > fleetLimits.operations) {
    refuse(`operations: has ${operations.length} entries, and at most ${fleetLimits.operations} are accepted`);
  }
  const bytes = jsonBytes(raw);
  if (bytes > fleetLimits.inputBytes) {
    refuse(`it has ${bytes} bytes of JSON, and at most ${fleetLimits.inputBytes / 1e6} MB are accepted`);
  }
}

/** The input of the member for one match. */
export function inputFor(
  { cloud, kind }: Pick<Selection, 'cloud' | 'kind'>,
  shared: object | undefined,
  id: string,
): object {
  return { ...shared, cloud, [`${kind}Id`]: id };
}

interface Problem {
  path: PropertyKey[];
  message: string;
}

interface Unchecked extends FleetSettings {
  operations?: { workflow: string; input: Record<string, unknown>; group?: string }[];
  select?: Selection;
  each?: { workflow: string; input?: Record<string, unknown> };
}

function* problemsOf(fleet: Unchecked, schemas: Schemas, rules: Rules): Generator<Problem> {
  const { operations, select, each } = fleet;
  if (operations ? (select ?? each) : !select || !each) {
    yield {
      path: operations || select || each ? [] : ['operations'],
      message: 'give operations, or else both select and each',
    };
    return;
  }
  if (select && each) yield* problemsOfEach(select, each, schemas, rules);
  const hasGroups = fleet.groupBy ?? operations?.some(({ group }) => group);
  for (const limit of ['concurrencyPerGroup', 'concurrentGroups'] as const) {
    if (fleet[limit] && !hasGroups) yield { path: [limit], message: 'needs groupBy, or a group in operations' };
  }
  const [delay] = (each ? [each] : (operations ?? [])).flatMap(({ workflow, input }) => {
    const field = rules[workflow]?.delayedBy;
    return field && input?.[field] ? field : [];
  });
  if (fleet.maintenanceWindow && delay) {
    yield { path: ['maintenanceWindow'], message: `cannot go with ${delay}, whose deletion could come at any hour` };
  }
}

function* problemsOfEach(
  select: Selection,
  each: NonNullable<Unchecked['each']>,
  schemas: Schemas,
  rules: Rules,
): Generator<Problem> {
  const { workflow, input = {} } = each;
  const possible = Object.entries(rules).flatMap(([name, { selection }]) =>
    selection && selection.kinds.includes(select.kind) ? name : [],
  );
  const selection = rules[workflow]?.selection;
  if (!selection || !possible.includes(workflow)) {
    yield { path: ['each', 'workflow'], message: `for a ${select.kind}, must be one of ${possible.join(', ')}` };
    return;
  }
  const at = (...path: PropertyKey[]): PropertyKey[] => ['each', 'input', ...path];
  const hooks = (Array.isArray(input.hooks) ? input.hooks : []) as (Record<string, unknown> | null)[];
  const particular = [
    ...[`${select.kind}Id`, 'cloud', ...selection.singleTargetFields(input)]
      .filter((key) => key in input)
      .map((key) => at(key)),
    ...hooks.flatMap((hook, index) => machineFieldsIn(hook).map((key) => at('hooks', index, key))),
  ];
  for (const path of particular) yield { path, message: 'would name the same thing for every match; leave it out' };
  if (input.dryRun) yield { path: at('dryRun'), message: 'belongs beside select, not in each' };
  if (particular.length > 0) return;
  const issues = schemas[workflow]?.safeParse(inputFor(select, input, 'any'), { error: explain }).error?.issues ?? [];
  for (const { path, message } of issues) yield { path: at(...path), message };
}
