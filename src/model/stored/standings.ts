import type { QueryDefinition } from '@temporalio/common';
import type { FleetMember } from './fleet';
import type { Packed } from './packed';

/** What continuing a fleet needs to know of one member. */
export interface MemberStanding extends Pick<FleetMember, 'index' | 'id' | 'name' | 'resources' | 'heldTo'> {
  workflowId: string;
  /**
   * `settled` has succeeded, has sent its deletion, or was skipped for a cause of its own. What a `started` one has
   * done, only its workflow knows. One that is `unknown` has no workflow unless an earlier try of the fleet started it.
   */
  standing: 'settled' | 'unstarted' | 'started' | 'unknown';
  /** From `consentTo`: the effects that the plan showed, if there was one. */
  consent?: string[];
}

export interface Standings {
  /** It got past its plan and any approval. */
  hasBegun: boolean;
  /** Its members may be from before operations recorded their effects. */
  hidesEffects?: boolean;
  members: MemberStanding[];
}

/** A query, so that it also answers for a fleet that was cancelled, or that an earlier release ran. */
export const standingsQuery = { type: 'query', name: 'standings' } as QueryDefinition<Packed<Standings>>;
