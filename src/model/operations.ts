import { HOUR, MINUTE } from '../contract/duration';
import type { ResourceKind } from '../contract/effects';
import type { OperationName, Parsed } from '../contract/inputs';
import { hostRetry, type RetryPolicy, serverRetry } from './backoff';
import { deprovisioningOf, powerOf, powerWords, provisioningOf, recordOf, terminationOf } from './goals-of';
import * as plans from './plans';
import type { Goal } from './stored/goal';
import { withoutCredentials } from './url-credentials';

/** What an operation's input asks for. The workflow, its fleet and the SDK all read this one definition. */
export interface OperationDefinition {
  /** Completes "Could not …". */
  title: string;
  /** `id` is as the caller spelt it, and missing for a host that is yet to be chosen. */
  target: { kind: ResourceKind; id?: string };
  /** The goals that must be possible. `marker` is a UUID for what the run would create. */
  goals(marker: string): Goal[];
  /** Throws the refusal that the run would meet. */
  plan(found: plans.Found): plans.Plan;
  defaults: { timeout: number; retry: RetryPolicy };
}

const forServers = { timeout: 30 * MINUTE, retry: serverRetry };
const forHosts = { timeout: 24 * HOUR, retry: hostRetry };

const operations: { [Name in OperationName]: (input: Parsed<Name>) => OperationDefinition } = {
  terminateServer: (input) => ({
    title: `terminate server ${input.serverId}`,
    target: { kind: 'server', id: input.serverId },
    goals: () => [terminationOf(input)],
    plan: (found) => plans.planTermination(input, found),
    defaults: forServers,
  }),
  attachVolume: (input) => volumeChange('volumeAttached', `attach volume ${input.volumeId} to`, input),
  detachVolume: (input) => volumeChange('volumeDetached', `detach volume ${input.volumeId} from`, input),
  moveVolume: (input) => ({
    title: `move volume ${input.volumeId} to server ${input.toServerId}`,
    target: { kind: 'volume', id: input.volumeId },
    goals: () => [{ kind: 'volumeAttached', serverId: input.toServerId, volumeId: input.volumeId }],
    plan: (found) => plans.planMove(input, found),
    defaults: forServers,
  }),
  deleteVolume: (input) => ({
    title: `delete volume ${input.volumeId}`,
    target: { kind: 'volume', id: input.volumeId },
    goals: () => [{ kind: 'volumeGone', volumeId: input.volumeId }],
    plan: (found) => plans.planVolumeDeletion(input, found),
    defaults: forServers,
  }),
  setPower: (input) => {
    const target = { kind: input.serverId ? 'server' : 'host', id: input.serverId ?? input.hostId } as const;
    return {
      title: `${powerWords[input.power].verb} ${target.kind} ${target.id}`,
      target,
      goals: () => [powerOf(input)],
      plan: (found) => plans.planPower(input, found),
      defaults: forServers,
    };
  },
  registerHost: (input) => ({
    title: `register host ${input.name}`,
    target: { kind: 'host', id: input.name },
    goals: (marker) => [recordOf(input, marker)],
    plan: (found) => plans.planRegistration(input, found),
    defaults: forHosts,
  }),
  inspectHost: (input) => ({
    title: `inspect host ${input.hostId}`,
    target: { kind: 'host', id: input.hostId },
    goals: () => [{ kind: 'hostInspected', hostId: input.hostId }],
    plan: (found) => plans.planInspection(input, found),
    defaults: forHosts,
  }),
  provisionHost: (input) => ({
    title: `provision ${input.hostId ? `host ${input.hostId}` : 'a host from the pool'} with ${withoutCredentials(input.image)}`,
    target: { kind: 'host', id: input.hostId },
    goals: (marker) => provisioningOf(input, marker),
    plan: (found) => plans.planProvisioning(input, found),
    defaults: forHosts,
  }),
  deprovisionHost: (input) => ({
    title: `deprovision host ${input.hostId}`,
    target: { kind: 'host', id: input.hostId },
    goals: () => deprovisioningOf(input),
    plan: (found) => plans.planDeprovisioning(input, found),
    defaults: { ...forHosts, retry: { ...hostRetry, maximumAttempts: 4 } },
  }),
};

function volumeChange(
  kind: 'volumeAttached' | 'volumeDetached',
  action: string,
  input: Parsed<'attachVolume'>,
): OperationDefinition {
  const { serverId, volumeId } = input;
  return {
    title: `${action} server ${serverId}`,
    target: { kind: 'server', id: serverId },
    goals: () => [{ kind, serverId, volumeId }],
    plan: (found) => plans.planVolumeChange({ kind, serverId, volumeId }, input, found),
    defaults: forServers,
  };
}

export function defineOperation<Name extends OperationName>(name: Name, input: Parsed<Name>): OperationDefinition {
  return operations[name](input as never);
}
