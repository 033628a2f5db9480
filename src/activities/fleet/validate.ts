import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { Refusal } from '../../contract/failures';
import { isUuid } from '../../contract/ids';
import { messageOf, oneLine } from '../../contract/text';
import { nextChangeOf, windowAt } from '../../model/maintenance-window';
import type { ValidationActivities } from '../../model/stored/activities';
import type { FleetChecks } from '../../model/stored/fleet';
import { lockIdFor } from '../../model/stored/lock';
import { type OperationName, operationNamed } from '../../operations';
import { destinationOf } from '../../operations/fleet/members';
import type { Parsed } from '../../operations/schemas';
import type { Clouds } from '../../providers/registry';
import { policiesOn } from '../census/cover';
import { freezesOn } from '../freeze/watch';
import { jobDigest } from './job-digest';
import { checkingInput, parseArguments } from '../check-input';
import { refusing } from '../failed-calls';

type Operation = NonNullable<Parsed<'runFleet'>['operations']>[number];

/** Stands in for the IDs that an operation makes up when it runs. */
const ANY_UUID = '00000000-0000-4000-8000-000000000000';
const CHECKS_BETWEEN_YIELDS = 200;

/** Refuses a member that can never work on this worker's clouds. `where` is its place in the fleet's input. */
export type CheckMember = (workflow: OperationName, input: Parsed<OperationName>, where: string) => Promise<void>;

export function memberCheck(validation: ValidationActivities): CheckMember {
  return async (workflow, input, where) => {
    const definition = operationNamed(workflow);
    try {
      const { cloud, hooks } = input;
      const { id } = definition.target(input);
      const work = definition.work?.(input);
      await validation.checkOperation({ cloud, goals: definition.goals(input, ANY_UUID), id, hooks, work });
    } catch (error) {
      const type = error instanceof ApplicationFailure ? error.type : undefined;
      // Protection is a fact about one server, so it fails that operation and shows in the plan.
      if (type === 'Protected') return;
      if (type === 'OperationFailed') throw new Refusal(type, messageOf(error));
      throw new Refusal(
        type === 'Unsupported' ? type : 'InvalidInput',
        `Invalid runFleet input: ${where}: ${messageOf(error)}`,
      );
    }
  };
}

export function fleetChecks(clouds: Clouds, checkMember: CheckMember): FleetChecks {
  return {
    checkFleet: ({ args }) =>
      checkingInput(clouds, async () => {
        const fleet = parseArguments('runFleet', args);
        const { operations = [], select, each, ...settings } = fleet;
        const { info } = Context.current();
        const isOurs = ({ taskQueue = info.taskQueue }): boolean => taskQueue === info.taskQueue;
        if (select && each && isOurs(each)) clouds.get(select.cloud);
        const targets: Target[] = [];
        for (const [index, operation] of operations.entries()) {
          if (index % CHECKS_BETWEEN_YIELDS === 0) await yieldToOthers();
          if (isOurs(operation)) await checkMember(operation.workflow, operation.input, `operations[${index}]`);
          targets.push(identify(operation, isOurs(operation) ? clouds : undefined));
        }
        const own =
          select && each
            ? [each].filter(isOurs).map(() => select)
            : operations.filter(isOurs).map(({ input }) => input);
        const names = new Set(own.map(({ cloud }) => cloud));
        const policyClouds = [...names].filter((cloud) => policiesOn(clouds, cloud).length > 0);
        return {
          settings,
          select,
          job: jobDigest(fleet, info.taskQueue),
          clouds: select?.cloud ?? oneLine([...new Set(operations.map(({ input }) => input.cloud))].join(', '), 200),
          policyClouds: policyClouds.length > 0 ? policyClouds : undefined,
          freezes: await freezesOn(clouds, [...names]),
          ...groupByServer(targets),
        };
      }),

    checkWindow: ({ window, now }) =>
      refusing(() => {
        const state = windowAt(window, Math.max(now, Date.now()));
        return { ...state, changes: nextChangeOf(state, window.timeZone) };
      }),
  };
}

interface Target {
  /** The same for all spellings that can be told without a call. Absent for a host that is yet to be chosen. */
  key?: string;
  scope: string;
  hostBy?: 'uuid' | 'name';
}

/** Without `clouds` the operation runs on another queue, whose clouds are unknown here. */
function identify(operation: Operation, clouds: Clouds | undefined): Target {
  const cloud = clouds?.get(operation.input.cloud);
  const scope = cloud?.scope ?? `${operation.input.cloud} on ${operation.taskQueue}`;
  const { kind, id: target } = operationNamed(operation.workflow).target(operation.input);
  const given = destinationOf(operation) ?? target;
  if (given === undefined) return { scope };
  const unzoned = given.split('/').at(-1) ?? given;
  const id = cloud?.canonicalId?.(given) ?? (isUuid(unzoned) ? unzoned : given);
  return {
    key: lockIdFor('lock', scope, id),
    scope,
    hostBy: kind === 'host' ? (isUuid(id) ? 'uuid' : 'name') : undefined,
  };
}

function groupByServer(targets: Target[]): { servers: number[]; namedHosts: number[] } {
  const firstIndex = new Map<string, number>();
  const servers = targets.map(({ key }, index) => {
    if (key === undefined) return index;
    if (!firstIndex.has(key)) firstIndex.set(key, index);
    return firstIndex.get(key) ?? index;
  });
  const withUuids = new Set(targets.filter(({ hostBy }) => hostBy === 'uuid').map(({ scope }) => scope));
  const namedHosts = targets.flatMap(({ hostBy, scope }, index) =>
    hostBy === 'name' && withUuids.has(scope) && servers[index] === index ? [index] : [],
  );
  return { servers, namedHosts };
}
