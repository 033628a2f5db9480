import type { Freeze } from '../../contract/freeze';
import { describeFreeze } from '../../model/freeze';
import { locally, watchFreeze } from './activities';
import type { Context } from './context';
import { HeldBack } from './held-back';

/** Keeps a frozen run from beginning what it would only have to undo. The write has the last word. */
export async function holdBackIfFrozen(context: Context): Promise<void> {
  if (context.ignoresFreeze || !context.has('earlyFreeze')) return;
  const { cloud } = context.caller;
  const freeze = await locally('Check for a freeze', (each) => each.findFreeze({ cloud })).catch(() => null);
  if (freeze) throw new HeldBack({ cause: 'freeze', freeze });
}

export function showFreeze({ progress }: Context, freeze: Freeze): void {
  const activity = `Waiting, because ${describeFreeze(freeze)}`;
  progress.set({ phase: 'frozen', activity, freeze, nextRetryAt: undefined, attemptsLeft: undefined });
}

/** Adds no history until the freeze ends or is replaced. */
export async function awaitThaw(context: Context, first: Freeze): Promise<void> {
  try {
    for (let known: Freeze | null = first; known;) {
      showFreeze(context, known);
      known = await watchFreeze(context, { cloud: context.caller.cloud, known });
    }
  } finally {
    context.progress.set({ freeze: undefined, lastCallError: undefined });
  }
}
