import type { HookSpec } from '..';
import type { HookPlan } from '../definition';
import type { HookReader } from '../run';

export function workflowSentences({ taskQueue, before, after }: HookSpec<'workflow'>): HookPlan {
  const sentence = (type?: string): string[] => (type ? [`Run workflow ${type} on task queue ${taskQueue}.`] : []);
  return { before: sentence(before), after: sentence(after) };
}

export async function planWorkflow(reader: HookReader, spec: HookSpec<'workflow'>): Promise<HookPlan> {
  const isUnserved = await reader.isUnserved(spec.taskQueue);
  return { ...workflowSentences(spec), warning: isUnserved ? `A hook would wait: ${noWorker(spec)}.` : undefined };
}

export function noWorker({ taskQueue }: HookSpec<'workflow'>): string {
  return `no worker polls task queue ${taskQueue}`;
}
