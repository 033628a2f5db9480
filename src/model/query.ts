import type { QueryDefinition } from '@temporalio/common';
import { messageOf } from '../contract/text';

/** How a worker drops a cached copy of a run that it cannot trust. See `workflows/engine/split-tasks.ts`. */
export const RAN_AHEAD = 'A query ran ahead of a workflow task, so the run is replayed';

interface Queryable {
  query<Answer, Args extends unknown[]>(query: QueryDefinition<Answer, Args> | string, ...args: Args): Promise<Answer>;
}

/** Asks again if the query met such a copy. Each worker has at most one. */
export async function queryRun<Answer, Args extends unknown[]>(
  handle: Queryable,
  definition: QueryDefinition<Answer, Args> | string,
  ...args: Args
): Promise<Answer> {
  for (let tries = 1; ; tries++) {
    try {
      return await handle.query(definition, ...args);
    } catch (error) {
      if (tries === 5 || !messageOf(error).includes(RAN_AHEAD)) throw error;
    }
  }
}
