import { workflowInfo } from '@temporalio/workflow';
import type { FleetSettings } from '../../contract/fleet-input';
import type { FleetMember } from '../../model/stored/fleet';
import type { FleetLimit, Roster, RosterMember } from '../../model/stored/room';
import { operationNamed } from '../../operations';
import { kindOf } from '../../operations/fleet/members';
import { describeLimits } from '../engine/cover';
import type { Fleet } from './fleet';

export function hasGroupLimits({ concurrencyPerGroup, concurrentGroups }: FleetSettings): boolean {
  return concurrencyPerGroup !== undefined || concurrentGroups !== undefined;
}

/** Undefined for a volume, and for a host that is yet to be chosen or registered. */
export function machineOf({ workflow, input, id, unregistered }: FleetMember): RosterMember | undefined {
  const kind = kindOf(input);
  if (!id || kind === 'volume' || unregistered || operationNamed(workflow).target(input).isNew) return undefined;
  return { cloud: input.cloud.trim(), kind, id };
}

/** The limit under which a member asks for room. */
export function limitOn({ state }: Fleet, member: FleetMember): FleetLimit | undefined {
  const isLimited = hasGroupLimits(state.settings) && machineOf(member);
  return isLimited ? { type: 'fleet', workflowId: workflowInfo().workflowId } : undefined;
}

/** Adds to the plan what is unavailable under the group limits, if anything is. */
export async function planGroupLimits(fleet: Fleet): Promise<void> {
  const { members, plan } = fleet.state;
  const member = members.find((each) => limitOn(fleet, each));
  const [machine, limit] = [member && machineOf(member), member && limitOn(fleet, member)];
  if (!machine || !limit || !fleet.context.has('ledger')) return;
  const [found] = (await describeLimits(fleet.context, [{ machine, limits: [limit] }])) ?? [];
  if (found?.unavailableCount || found?.unreadable)
    plan.limits = [{ ...found, name: "the fleet's group limits" }, ...(plan.limits ?? [])];
}

/** The machines that the group limits count, finished or not, but for hosts that have been given back. */
export function rosterOf(fleet: Fleet): Roster {
  const { settings, members, plan, select } = fleet.state;
  const { groupBy, concurrencyPerGroup, concurrentGroups } = settings;
  const hookLists = new Map<string, number>();
  const machines = new Map<string, RosterMember>();
  let shrinks: true | undefined;
  for (const member of members) {
    const machine = machineOf(member);
    if (!machine) continue;
    const input = fleet.inputOf(member);
    const { isTeardown, power } = operationNamed(member.workflow);
    const hooks = JSON.stringify(input.hooks ?? []);
    if (!hookLists.has(hooks)) hookLists.set(hooks, hookLists.size);
    const key = JSON.stringify(machine);
    const earlier = machines.get(key);
    if (isTeardown && machine.kind === 'host' && !member.refusedAs) {
      shrinks = true;
      if (fleet.state.stage === 'running' && !fleet.scoreboard.isUnfinished(member.index)) {
        machines.delete(key);
        continue;
      }
    }
    // A plan without a `job` has not noted which were off.
    const mayBeOff = earlier?.mayBeOff || member.wasOff || !plan.job || isTeardown || power?.(input) === 'off';
    machines.set(key, {
      ...machine,
      group: !groupBy || member.hasOwnGroup ? member.group : earlier?.group,
      hooks: input.hooks?.length ? hookLists.get(hooks) : earlier?.hooks,
      mayBeOff: mayBeOff || undefined,
    });
  }
  return {
    ...{ groupBy, concurrencyPerGroup, concurrentGroups, shrinks },
    allProjects: select?.allProjects,
    hookLists: [...hookLists.keys()].map((hooks) => JSON.parse(hooks) as unknown[]),
    members: [...machines.values()],
  };
}
