// How a member ended of which no history has a run.
import type { RecordedEnding } from '../../contract/report';
import type { RollEntry } from '../../model/roll';

/** By the fleet's own outcome. */
const SKIPPED_BECAUSE: Record<string, string | undefined> = {
  planned: 'The fleet was a dry run.',
  rejected: 'The fleet was rejected.',
  halted: 'The fleet halted before its turn.',
  cancelled: 'The fleet was cancelled before its turn.',
  terminated: 'The fleet was terminated before its turn.',
  failed: 'The fleet failed before its turn.',
  running: 'The fleet is stopping.',
};

export function endingOfUnstarted(entry: RollEntry, hasOnlyPlanned: boolean, fleet: RecordedEnding): RecordedEnding {
  const { standing, ending, wasToFollow } = entry;
  const isWaiting = hasOnlyPlanned || standing === 'waiting';
  if (isWaiting && !fleet.endedAt) return { outcome: 'waiting' };
  if (!isWaiting && (ending || standing !== 'skipped')) return endingAsNoted(entry);
  const message = wasToFollow ? `It was to follow ${wasToFollow}, which failed.` : SKIPPED_BECAUSE[fleet.outcome];
  return { outcome: 'skipped', message };
}

/** What the fleet itself has noted. */
export function endingAsNoted({ ending, standing }: RollEntry): RecordedEnding {
  if (!ending) return { outcome: ['skipped', 'running', 'failed'].includes(standing) ? standing : 'unknown' };
  const { outcome = 'failed', errorType, errorMessage, warning } = ending;
  return { outcome, errorType, message: errorMessage ?? warning };
}
