import { NO_TENANCY } from '../contract/limits';
import { effectsAhead, wipeOf } from '../model/effects';
import { dependentSteps, fromListing, isReached, named, planOf } from '../model/plans';
import type { HostAllocated, HostProvisioned, HostReleased } from '../model/stored/goal';
import type { Facts } from '../model/stored/observation';
import { withoutCredentials } from '../model/url-credentials';
import { defineSchemas, hostDefaults, type InputOf, type Operation, safeToRepeat } from './definition';

const schemas = defineSchemas(
  ({ z, onExisting, hostId, constraints, deployment, reimage, label, id, commonResult, tenancy }) => ({
    input: z
      .strictObject({
        ...onExisting,
        hostId: hostId.optional(),
        constraints: constraints.optional(),
        ...deployment,
        reimage,
        expectedTenancy: label.optional().describe('With `reimage`: tear down no tenancy but this one'),
        idempotencyKey: id.optional().describe('Runs with the same key get the same host'),
      })
      .refine((input) => (input.hostId === undefined) !== (input.constraints === undefined), {
        message: 'give exactly one of hostId and constraints',
      })
      .refine(({ expect, constraints }) => !expect || !constraints, {
        message: 'expect needs hostId, not constraints',
      }),
    result: z.object({
      outcome: z.enum(['provisioned', 'already-provisioned', 'planned']),
      ...commonResult,
      hostId: z.string().optional().describe('Missing only from a plan that would allocate a host'),
      addresses: z.array(z.string()),
      tenancy,
    }),
  }),
);

type Input = InputOf<typeof schemas>;

export const provisionHost: Operation<typeof schemas> = {
  schemas,
  defaults: hostDefaults,
  words: {
    title: ({ hostId, image }) =>
      `provision ${hostId ? `host ${hostId}` : 'a host from the pool'} with ${withoutCredentials(image)}`,
    summary: ({ hostId }) => `provision ${hostId ? `host ${hostId}` : 'a matching host'}`,
    action: ({ image }) => `provision with ${withoutCredentials(image)}`,
    shows: ['image'],
  },
  target: ({ hostId }) => ({ kind: 'host', id: hostId }),
  goals(input, tenancy) {
    // The tenancy stands in for the ID of a host that is yet to be chosen.
    const deployment = deploymentOf(input, input.hostId ?? tenancy, tenancy);
    return input.constraints ? [deployment, allocationOf(input, tenancy)] : [deployment];
  },
  /** `later` has the teardown, if the host is to be reimaged. A host that is yet to be allocated does not exist. */
  plan(input, found) {
    const { target, later: [teardown] = [] } = found;
    if (!target.facts.exists) {
      const allocate = { text: `Allocate a free host that meets the constraints (on ${input.cloud})` };
      return planOf(found, [allocate, { text: `Deploy ${input.image} on it` }]);
    }
    const hostId = target.facts.id ?? input.hostId ?? '';
    const host = named('host', hostId, target, input.cloud);
    const effects = teardown && effectsAhead(reimagingOf(input, hostId, target.facts), teardown);
    return planOf({ target: teardown ?? target }, [
      effects && { text: `Tear down and clean ${host}`, effects },
      !isReached(target) && { text: `Deploy ${input.image} on ${host}` },
      ...(isReached(target) ? [] : dependentSteps(deploymentOf(input, hostId, ''), target)),
    ]);
  },
  atMost: ({ reimage }, { target, tenancy }) => (reimage ? wipeOf(target, tenancy) : []),
  isTeardown: false,
  repeat: { ...safeToRepeat, findsByMarker: true, key: ({ idempotencyKey }) => idempotencyKey },
  selection: {
    kinds: ['host'],
    found({ image, reimage }, listed) {
      const runsIt = listed.stage === 'provisioned' && listed.image === image;
      const tearsDown = reimage && !runsIt && listed.stage !== 'free';
      return { target: fromListing(listed, runsIt), later: tearsDown ? [fromListing(listed)] : [] };
    },
    needsRunning: () => false,
    singleTargetFields: () => ['constraints', 'expectedTenancy', 'idempotencyKey'],
  },
  tenancy: {
    ends: ({ reimage }) => !!reimage,
    expected: ({ expectedTenancy }) => expectedTenancy,
    limitTo: ({ reimage }, tenancy) =>
      reimage && tenancy === NO_TENANCY ? { reimage: false } : { expectedTenancy: tenancy },
    after: ({ outcome, tenancy }) => (outcome === 'provisioned' ? tenancy : undefined),
  },
  volumes: false,
  delayedBy: false,
  neverNull: ['expectedTenancy'],
};

export function allocationOf(input: Input, tenancy: string): HostAllocated {
  const { constraints = {}, image, userDataSecret } = input;
  return { kind: 'hostAllocated', constraints, tenancy, image, userDataSecret };
}

export function deploymentOf(
  { image, imageChecksum, userDataSecret }: Pick<HostProvisioned, 'image' | 'imageChecksum' | 'userDataSecret'>,
  hostId: string,
  tenancy: string,
): HostProvisioned {
  return { kind: 'hostProvisioned', hostId, tenancy, image, imageChecksum, userDataSecret };
}

/** The teardown of whatever is on the host, for the sake of this deployment. */
export function reimagingOf(
  { image, imageChecksum, userDataSecret }: Input,
  hostId: string,
  facts: Facts,
  nextTenancy?: string,
): HostReleased {
  const redeploying = { image, imageChecksum, userDataSecret, tenancy: nextTenancy };
  return { kind: 'hostReleased', hostId, tenancy: facts.tenancy ?? null, redeploying };
}
