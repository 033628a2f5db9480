import type { QueryDefinition } from '@temporalio/common';
import type { Action, RecordedOperation } from '../contract/report';
import type { MemberEnding } from './stored/fleet';

/** What a fleet knows of one member. Its history has the rest. */
export interface RollEntry extends Pick<RecordedOperation, 'index' | 'workflow' | 'cloud' | 'id' | 'name' | 'group'> {
  /** The ID that it has or would have. */
  workflowId: string;
  standing: string;
  /** Missing for some of a large fleet's members. */
  ending?: MemberEnding;
  /** The workflow ID of the member whose failure has made the fleet skip this one. */
  wasToFollow?: string;
}

export interface RollPage {
  total: number;
  hasPlan: boolean;
  /** The fleet has only made dry runs. */
  hasOnlyPlanned: boolean;
  decision?: Action;
  members: RollEntry[];
}

/** For reports. Takes how many members to pass over. */
export const rollQuery = { type: 'query', name: 'roll' } as QueryDefinition<RollPage | null, [number]>;
