import { type ApplicationFailure, Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { requireReasonToIgnoreFreeze } from '../contract/freeze-input';
import { notifyEvents } from '../contract/notify';
import { respelled } from '../model/stored/accepted-input';
import type { ValidationActivities } from '../model/stored/activities';
import type { Reporting } from '../model/stored/reporting';
import { type Parsed, parseInput, type WorkflowName } from '../operations/schemas';
import type { Clouds } from '../providers/registry';
import { refusing } from './failed-calls';
import { registeredSearchAttributes } from './search-attributes';

/**
 * Input is validated here and not in the workflow: the verdict is then in history, so a later release may accept
 * more without breaking replay, and workflows need not load the schemas.
 */
export function inputCheck(clouds: Clouds): ValidationActivities['checkInput'] {
  return ({ workflow, args, accepted }) =>
    checkingInput(clouds, () => ({
      input: parseArguments(workflow as WorkflowName, accepted ? respelled(args) : args),
      runId: Context.current().info.workflowExecution?.runId,
      checkedAt: Date.now(),
    }));
}

export function parseArguments<Name extends WorkflowName>(workflow: Name, args: unknown[]): Parsed<Name> {
  if (args.length > 1) throw new Refusal('InvalidInput', `${workflow} takes one JSON object, not ${args.length}.`);
  const input = parseInput(workflow, args[0]);
  requireReasonToIgnoreFreeze(workflow, input);
  return input;
}

/** Setting an unregistered search attribute blocks a workflow for ever, so each worker asks which exist. */
const registered = new LRUCache<Clouds, Promise<string[]>>({
  max: 100,
  ttl: 10 * SECOND,
  memoMethod: () => registeredSearchAttributes(Context.current().client),
});

/** Adds the run's reporting settings to the result of its input check, or else to the failure's details. */
export async function checkingInput<T>(clouds: Clouds, check: () => T | Promise<T>): Promise<T & Reporting> {
  const rules = notifyEvents
    .map((event) => [event, clouds.notified(event)] as const)
    .filter(([, names]) => names.length > 0);
  const reporting: Reporting = {
    searchAttributes: await registered.memo(clouds),
    notify: rules.length > 0 ? Object.fromEntries(rules) : undefined,
  };
  try {
    return { ...(await refusing(check)), ...reporting };
  } catch (error) {
    (error as ApplicationFailure).details?.push(reporting);
    throw error;
  }
}
