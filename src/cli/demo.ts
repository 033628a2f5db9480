import { formatDuration, SECOND } from '../contract/duration';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { PATCH_SETTINGS, patchRound } from '../dev/demo/patch-round';
import { stories, type Story } from '../dev/demo/stories';
import { type Moment, providerTimeline } from '../dev/demo/timeline';
import { findTemporal } from '../dev/find-temporal';
import { type Stack, withStack } from '../dev/stack';
import { aborted, stopSignal } from '../runtime/stop-signal';
import { exitCodes } from './exit-codes';
import { type Change, type Ending, follow } from './follow';
import { harmless, print, styled } from './terminal';

/** A story that hangs ends as a wrong outcome. */
const LIMITS = { timeout: '2 minutes', workflowExecutionTimeout: '3 minutes' } as const;

export async function demo(playbill: Story[] = [...stories, patchRound]): Promise<number> {
  const cli = await findTemporal({ say: print });
  const stop = stopSignal();
  print("Starting Temporal's dev server, simulated clouds and a worker.", '');
  try {
    return await withStack(
      { temporal: { cli }, sandbox: { delayMs: 400 }, settings: PATCH_SETTINGS },
      async (stack) => {
        const end = await Promise.race([playAll(playbill, stack, stop), stack.broken, aborted(stop)]);
        if (typeof end === 'string') throw new Error(end);
        return end ?? exitCodes.interrupted;
      },
    );
  } catch (error) {
    if (stop.aborted) return exitCodes.interrupted;
    throw error;
  }
}

/** The stories run at once, and are told in order. */
async function playAll(playbill: Story[], stack: Stack, stop: AbortSignal): Promise<number> {
  const plays = playbill.map((story, index) => play(story, index + 1, stack));
  void Promise.allSettled(plays);
  let right = 0;
  for (const played of plays) {
    const { lines, ok } = await played;
    stop.throwIfAborted();
    print(...lines, '');
    if (ok) right++;
  }
  print(`${right} of ${playbill.length} stories ended as they should.`);
  return right === playbill.length ? exitCodes.ok : exitCodes.failed;
}

async function play(
  story: Story,
  number: number,
  { client, sandbox, folder }: Stack,
): Promise<{ lines: string[]; ok: boolean }> {
  const scene = story.stage(sandbox, folder);
  const startedAt = Date.now() + 1;
  const ours: Moment[] = [];
  const queued = new Set<number>();
  const endings = await Promise.all(
    scene.operations.map(async ({ workflow, input }, index) => {
      const caller = scene.operations.length > 1 ? `${workflow} ${index + 1}` : workflow;
      const say = (text: string): void =>
        void ours.push({ at: Date.now(), who: 'rackhand', text: `${caller}: ${text}` });
      const handle = await client.workflow.start(workflow, {
        args: [workflow === 'runFleet' ? input : { ...input, timeout: LIMITS.timeout }],
        taskQueue: DEFAULT_TASK_QUEUE,
        workflowId: `story-${number}-${index + 1}`,
        workflowExecutionTimeout: LIMITS.workflowExecutionTimeout,
      });
      let told = 0;
      const onChange = (change: Change): void => {
        if (change.event !== 'status') return;
        const { waitingFor, errorCount, errorMessage, nextRetryAt } = change.status;
        if (waitingFor && !queued.has(index)) {
          say("waits in the server's queue");
          if (queued.add(index).size === scene.operations.length - 1) scene.onQueued?.();
        }
        if (!nextRetryAt || errorCount <= told) return;
        told = errorCount;
        const pause = formatDuration(Math.max(0, Date.parse(nextRetryAt) - Date.now()));
        say(`attempt ${errorCount} failed, next in ${pause}: ${errorMessage}`);
      };
      const ending = await follow(client, handle, onChange, { gapMs: SECOND / 4 });
      say(ending.event === 'completed' ? outcomeOf(ending) : `${outcomeOf(ending)}: ${ending.message}`);
      return ending;
    }),
  );

  const claims = Object.entries({
    [`the outcome is ${scene.outcome}`]: endings.every((ending) => outcomeOf(ending) === scene.outcome),
    ...scene.claims(JSON.stringify(endings)),
  });
  const moments = [
    ...providerTimeline(sandbox.journal, scene.cast(), startedAt),
    ...(scene.moments?.() ?? []),
    ...ours,
  ].sort((a, b) => a.at - b.at);
  const lines = [
    styled('bold', `${number}. ${story.title}`),
    `   ${story.moral}`,
    ...moments.map((moment) => lineOf(moment, startedAt)),
    ...claims.map(([claim, holds]) => `   ${holds ? styled('green', '    ok') : styled('red', ' WRONG')}  ${claim}`),
  ];
  return { lines, ok: claims.every(([, holds]) => holds) };
}

function outcomeOf(ending: Ending): string {
  if (ending.event === 'completed') return (ending.result as { outcome: string }).outcome;
  return ending.event === 'failed' ? ending.type : ending.event;
}

function lineOf({ at, who, text }: Moment, startedAt: number): string {
  const time = `${((at - startedAt) / SECOND).toFixed(1)}s`.padStart(6);
  const said = `${who.padEnd(13)}  ${harmless(text)}`;
  return `   ${styled('dim', time)}  ${who === 'rackhand' ? styled('yellow', said) : said}`;
}
