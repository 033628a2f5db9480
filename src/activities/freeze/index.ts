import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { Refusal } from '../../contract/failures';
import { parseFreeze, parseThaw } from '../../contract/freeze-input';
import { type FreezeActivities, type FreezeEnding, freezeIdFor, type PlacedFreeze } from '../../model/stored/freeze';
import type { Clouds } from '../../providers/registry';
import { chosenScope } from '../../providers/scope';
import { ageing } from '../ageing';
import { untilClosed, unlessGone } from '../runs';
import { refusing } from '../failed-calls';
import { watching } from '../watching';
import { liftFreeze, placeFreeze } from './place';

/** Temporal's own name, where it ends a run to start another under the same ID. */
const TEMPORAL_ITSELF = 'history-service';

export function freezeActivities(clouds: Clouds): FreezeActivities {
  const checked = <Input extends { cloud?: string }>(
    args: unknown[],
    parse: (raw: unknown) => Input,
  ): Promise<{ input: Input; workflowId: string }> =>
    refusing(() => {
      const { workflowType, workflowExecution } = Context.current().info;
      if (args.length > 1)
        throw new Refusal('InvalidInput', `${workflowType} takes one JSON object, not ${args.length}.`);
      const input = parse(args[0]);
      const workflowId = freezeIdFor(input.cloud && chosenScope(clouds.get(input.cloud)));
      if (workflowExecution?.workflowId === workflowId)
        throw new Refusal('InvalidInput', `The ID ${workflowId} is kept for the freeze itself; give any other.`);
      return { input, workflowId };
    });

  return {
    async placeFreeze({ args }) {
      const { input, workflowId } = await checked(args, parseFreeze);
      const { client, info } = Context.current();
      return placeFreeze(client, { workflowId, taskQueue: info.taskQueue }, input);
    },

    async liftFreeze({ args }) {
      const { input, workflowId } = await checked(args, parseThaw);
      return liftFreeze(Context.current().client, workflowId, input);
    },

    awaitFreezeEnding: ageing((placed) =>
      watching(async (client, signal) => {
        await untilClosed(client, placed.workflowId, placed.runId, signal);
        return endingOf(client, placed);
      }),
    ),
  };
}

/** The history tells of every way to end a marker, the web UI's buttons included. */
async function endingOf(client: Client, { workflowId, runId, freeze }: PlacedFreeze): Promise<FreezeEnding> {
  const history = await client.workflow.getHandle(workflowId, runId).fetchHistory().catch(unlessGone);
  const events = history?.events ?? [];
  const last = events.at(-1);
  const at = new Date(last ? Number(last.eventTime?.seconds) * 1000 : Date.now()).toISOString();
  if (last?.workflowExecutionCompletedEventAttributes) return { how: 'lapsed', at: freeze.until ?? at };
  const terminated = last?.workflowExecutionTerminatedEventAttributes;
  if (terminated?.identity === TEMPORAL_ITSELF) return { how: 'replaced', at };
  const [cancelled] = events.flatMap((event) => event.workflowExecutionCancelRequestedEventAttributes ?? []);
  const by = (terminated ?? cancelled)?.identity || undefined;
  return { how: 'thawed', by, reason: (terminated ? terminated.reason : cancelled?.cause) || undefined, at };
}
