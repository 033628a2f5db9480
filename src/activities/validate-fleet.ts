import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { Refusal } from '../contract/failures';
import { isUuid } from '../contract/ids';
import type { Parsed } from '../contract/inputs';
import { parseInput } from '../contract/parse';
import { messageOf, oneLine } from '../contract/text';
import type { ValidationActivities } from '../model/stored/activities';
import type { FleetActivities } from '../model/stored/fleet';
import { defineOperation } from '../model/operations';
import { lockIdFor } from '../model/stored/lock';
import type { Clouds } from '../providers/registry';
import { refusing } from './validate';
import type { SearchAttributeProbe } from './search-attributes';

type Operation = NonNullable<Parsed<'runFleet'>['operations']>[number];

/** Stands in for the IDs that an operation makes up when it runs. */
const ANY_UUID = '00000000-0000-4000-8000-000000000000';
const CHECKS_BETWEEN_YIELDS = 200;

export function fleetValidation(
  clouds: Clouds,
  admission: ValidationActivities,
  probe: SearchAttributeProbe,
): FleetActivities['checkFleet'] {
  async function validate(operation: Operation, index: number): Promise<void> {
    const { cloud } = operation.input;
    try {
      await admission.checkOperation({
        cloud,
        goals: defineOperation(operation.workflow, operation.input).goals(ANY_UUID),
        id: targetOf(operation),
      });
    } catch (error) {
      const type = error instanceof ApplicationFailure ? error.type : undefined;
      // Protection is a fact about one server, so it fails that operation and shows in the plan.
      if (type === 'Protected') return;
      const message = `Invalid runFleet input: operations[${index}]: ${messageOf(error)}`;
      throw new Refusal(type === 'Unsupported' ? type : 'InvalidInput', message);
    }
  }

  return ({ args }) =>
    refusing(async () => {
      if (args.length > 1) throw new Refusal('InvalidInput', `runFleet takes one JSON object, not ${args.length}.`);
      const { operations, ...settings } = parseInput('runFleet', args[0]);
      if (!operations) throw new Refusal('Unsupported', 'This worker cannot select.');
      const { client, info } = Context.current();
      const targets: Target[] = [];
      for (const [index, operation] of operations.entries()) {
        if (index % CHECKS_BETWEEN_YIELDS === 0) await yieldToOthers();
        const isOurs = (operation.taskQueue ?? info.taskQueue) === info.taskQueue;
        if (isOurs) await validate(operation, index);
        targets.push(identify(operation, isOurs ? clouds : undefined));
      }
      return {
        settings,
        clouds: oneLine([...new Set(operations.map(({ input }) => input.cloud))].join(', '), 200),
        ...groupByServer(targets),
        searchAttributes: await probe.registered(client),
      };
    });
}

interface Target {
  /** The same for all spellings that can be told without a call. Absent for a host that is yet to be chosen. */
  key?: string;
  scope: string;
  /** How a host is given, on a cloud that this worker can ask. */
  hostBy?: 'uuid' | 'name';
}

/** Without `clouds` the operation runs on another queue, whose clouds are unknown here. */
function identify(operation: Operation, clouds: Clouds | undefined): Target {
  const cloud = clouds?.get(operation.input.cloud);
  const scope = cloud?.scope ?? `${operation.input.cloud} on ${operation.taskQueue}`;
  const given = targetOf(operation);
  if (given === undefined) return { scope };
  const unzoned = given.split('/').at(-1) ?? given;
  const id = cloud?.canonicalId?.(given) ?? (isUuid(unzoned) ? unzoned : given);
  const isHost = cloud !== undefined && !('serverId' in operation.input);
  return { key: lockIdFor('lock', scope, id), scope, hostBy: isHost ? (isUuid(id) ? 'uuid' : 'name') : undefined };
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

function targetOf({ workflow, input }: Operation): string | undefined {
  return defineOperation(workflow, input).target.id;
}
