import { join } from 'node:path';
import { Worker } from '@temporalio/worker';

/** Replays each history on today's build. An error is named by its history's `file`, or else its workflow ID. */
export async function replayErrors(histories: { workflowId: string; history: unknown; file?: string }[]) {
  const workflowBundle = { codePath: join(process.env.RACKHAND_TEST_DIST!, 'workflow-bundle.js') };
  const results = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) results.push(error);
  expect(results).toHaveLength(histories.length);
  return results.flatMap((error, index) => {
    const { workflowId, file = workflowId } = histories[index]!;
    return error ? [`${file}: ${error.message}`] : [];
  });
}
