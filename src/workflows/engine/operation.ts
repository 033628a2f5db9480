import { formatDuration, HOUR, MINUTE } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import type { Input, OperationName, Parsed, WorkflowName } from '../../contract/inputs';
import type { Result } from '../../contract/results';
import { hostRetry, type RetryPolicy, retryPolicy, serverRetry } from '../../model/backoff';
import { locally } from './activities';
import { endingFor } from './failures';
import { Context } from './context';
import { INTERRUPTED, within } from './scopes';
import { withoutFullStop } from '../../model/ui-text';

const forServers = { timeout: 30 * MINUTE, retry: serverRetry };
const forHosts = { timeout: 24 * HOUR, retry: hostRetry };
const defaults: Record<OperationName, { timeout: number; retry: RetryPolicy }> = {
  terminateServer: forServers,
  attachVolume: forServers,
  detachVolume: forServers,
  setPower: forServers,
  registerHost: forHosts,
  inspectHost: forHosts,
  provisionHost: forHosts,
  deprovisionHost: { ...forHosts, retry: { ...hostRetry, maximumAttempts: 4 } },
};

export type Workflow<Name extends WorkflowName> = (input: Input<Name>) => Promise<Result<Name>>;

/** Makes a workflow of a story, with what all operations share: validation, the deadline, status and failures. */
export function operation<Name extends OperationName>(
  name: Name,
  story: (context: Context, input: Parsed<Name>) => Promise<Result<Name>>,
): Workflow<Name> {
  return async (...args) => {
    const context = new Context();
    try {
      const input = await validateInput(context, name, args);
      const timeout = input.timeout ?? defaults[name].timeout;
      context.retry.policy = retryPolicy(defaults[name].retry, input.retry);
      // Counted from the start, so that a request which found no worker in time is not carried out late.
      const left = context.since + timeout - Date.now();
      const summary = `Deadline: give up after ${formatDuration(timeout)}`;
      const result = left > 0 ? await within(left, summary, () => story(context, input)) : INTERRUPTED;
      if (result === INTERRUPTED) throw timedOut(context, timeout);
      succeed(context, result);
      return result;
    } catch (error) {
      throw endingFor(context, error);
    }
  };
}

export async function validateInput<Name extends Exclude<WorkflowName, 'runFleet'>>(
  context: Context,
  workflow: Name,
  args: unknown[],
): Promise<Parsed<Name>> {
  const valid = await locally('Check the input', (activities) => activities.checkInput({ workflow, args }));
  const input = valid.input as Parsed<Name>;
  context.actFor(input);
  context.progress.useSearchAttributes(valid.searchAttributes);
  return input;
}

export function succeed({ progress }: Context, result: { outcome: string; warning?: string; steps?: string[] }): void {
  progress.verdict = [result.outcome, result.warning, result.steps?.join(' ')].filter(Boolean).join(': ');
  const forgiven =
    result.outcome === 'abandoned' ? {} : { errorCount: 0, errorType: undefined, errorMessage: undefined };
  progress.set({ phase: 'done', activity: undefined, nextRetryAt: undefined, lastCallError: undefined, ...forgiven });
}

function timedOut({ progress }: Context, timeout: number): Refusal {
  const { activity, waitingFor, providerState, providerMessage, errorMessage, lastCallError } = progress.status;
  const doing = activity ? activity.charAt(0).toLowerCase() + activity.slice(1) : 'waiting for a worker';
  const clauses = [
    `timed out after ${formatDuration(timeout)} while ${doing}${waitingFor ? ` behind ${waitingFor}` : ''}`,
    providerState && `last seen: ${providerState}${providerMessage ? ` (${withoutFullStop(providerMessage)})` : ''}`,
    errorMessage && errorMessage !== providerMessage && `last failure: ${withoutFullStop(errorMessage)}`,
    lastCallError && `last call error: ${lastCallError}`,
  ];
  return new Refusal('TimedOut', clauses.filter(Boolean).join('; '));
}
