import { createHash } from 'node:crypto';
import { inputFor } from '../../contract/fleet-input';
import { bareId } from '../../contract/ids';
import { WEEKDAYS } from '../../contract/maintenance-window';
import type { Match } from '../../contract/match';
import { retryPolicy } from '../../model/backoff';
import { keyOf } from '../../model/effects';
import { type CommonInput, type OperationName, operationNamed } from '../../operations';
import { type Parsed, parseInput } from '../../operations/schemas';

/** These say who asks and why, and change nothing that a run does. */
const UNATTRIBUTED = { reason: undefined, requestedBy: undefined };

/**
 * A digest of what a fleet's input asks for, equal for two spellings of one job. It names what it leaves out, so a new
 * field is covered. The members' targets and effects join it in the `planId`.
 */
export function jobDigest(fleet: Parsed<'runFleet'>, ownQueue: string): string {
  const { operations = [], select, each, maintenanceWindow: window } = fleet;
  const work =
    select && each
      ? [{ ...each, input: parseInput(each.workflow, inputFor(select, each.input, 'any')), group: undefined }]
      : operations;
  const job = {
    ...fleet,
    ...UNATTRIBUTED,
    ...{ dryRun: undefined, requireApproval: undefined, each: undefined },
    operations: work.map(({ workflow, input, taskQueue = ownQueue }) => [workflow, taskQueue, plain(workflow, input)]),
    // The filters are checked again when each member runs, while `max` matters only until there is a plan.
    select: select && {
      ...plainMatch(select),
      max: undefined,
      includeManaged: select.includeManaged ?? false,
      allProjects: select.allProjects || undefined,
      except: select.except && plainMatch(select.except),
    },
    canary: fleet.canary ?? 0,
    maintenanceWindow: window && {
      ...window,
      days: setOf(window.days ?? WEEKDAYS),
      timeZone: new Intl.DateTimeFormat('en', { timeZone: window.timeZone }).resolvedOptions().timeZone,
    },
  };
  return createHash('sha256').update(JSON.stringify(job, withSortedKeys)).digest('hex');
}

function plain(workflow: OperationName, input: CommonInput): object {
  const definition = operationNamed(workflow);
  const { defaults } = definition;
  return {
    ...input,
    ...UNATTRIBUTED,
    // The plan already covers the target, whether a host was given by name or by UUID.
    ...{ serverId: undefined, hostId: undefined },
    timeout: input.timeout ?? defaults.timeout,
    retry: retryPolicy(defaults.retry, input.retry),
    ignoreFreeze: input.ignoreFreeze || undefined,
    hooks: input.hooks ?? [],
    approvedEffects: input.approvedEffects && setOf(input.approvedEffects.map(keyOf)),
    expect: input.expect && plainMatch(input.expect),
    ...definition.canonical?.(input),
  };
}

function plainMatch(match: Match): object {
  const { name, zone, tags, ids } = match;
  return {
    ...match,
    name: name?.toLowerCase(),
    zone: zone?.toLowerCase(),
    tags: tags && setOf(tags),
    ids: ids && setOf(ids.map(bareId)),
  };
}

function setOf(items: readonly string[]): string[] {
  return [...new Set(items)].sort();
}

function withSortedKeys(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
