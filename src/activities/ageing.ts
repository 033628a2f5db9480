import { Context } from '@temporalio/activity';
import type { Age, AgedResult } from '../model/stored/activities';

const ages = new WeakMap<Context, Age>();

/**
 * Ends an activity that has run for `youngForMs`, so that the workflow can start it again with a longer heartbeat
 * timeout.
 */
export class Aged extends Error {
  constructor(readonly notes: Age['notes']) {
    super('The activity has waited long');
  }
}

/** Lets the workflow pass an `Age` after the request. The activity must be safe to begin again. */
export function ageing<Request, Result>(
  activity: (request: Request) => Promise<Result>,
): (request: Request) => Promise<Result> {
  return async (request, age: Age = {}) => {
    ages.set(Context.current(), age);
    try {
      return await activity(request);
    } catch (error) {
      if (!(error instanceof Aged)) throw error;
      // Only a workflow that passed `youngForMs` gets this, and it looks for it.
      return { aged: { notes: error.notes } } satisfies AgedResult as Result;
    }
  };
}

export function ageOf(context: Context): Age {
  return ages.get(context) ?? {};
}
