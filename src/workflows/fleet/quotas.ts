import { MINUTE } from '../../contract/duration';
import { addTo } from '../../model/lists';
import type { FleetMember } from '../../model/stored/fleet';
import { pack, unpack } from '../../model/stored/packed';
import { inBackground, pause, within } from '../engine/scopes';
import { reading } from './activities';
import type { Fleet } from './fleet';
import { mayDisrupt } from './followers';
import { machineOf } from './roster';

const FRESH_MS = 2 * MINUTE;
const LOOKUP_LIMIT_MS = MINUTE / 2;

/**
 * Learns what the policies allow, so that the fleet does not queue behind itself. This only sets the pace: each member
 * asks for its own room, so a lookup that fails or is out of date does no harm.
 */
export class Quotas {
  /** The first lookup is under way. */
  areAwaited = false;
  private isFresh = false;

  constructor(
    private readonly fleet: Fleet,
    private readonly onChange: () => void,
  ) {}

  refresh(): void {
    if (this.isFresh) return;
    const { state, waiters } = this.fleet;
    // The policy may be new, or known only to the workers of another task queue.
    const hasMetOne = waiters.some(({ wait }) => wait.phase === 'waiting-for-room');
    const isPaced = state.hasPolicies || state.members.some(({ quotas }) => quotas);
    if (!isPaced && !hasMetOne) return;
    this.isFresh = true;
    this.areAwaited = state.hasPolicies === true;
    inBackground(async () => {
      await within(LOOKUP_LIMIT_MS, 'Limit for the lookup', () => this.lookUp()).catch(() => undefined);
      this.areAwaited = state.hasPolicies = false;
      this.onChange();
      await pause(FRESH_MS, 'Until the policies are read again');
      this.isFresh = false;
    });
  }

  private async lookUp(): Promise<void> {
    const { fleet } = this;
    const byQueue = new Map<string | undefined, FleetMember[]>();
    for (const member of fleet.state.members) {
      const isDue = fleet.scoreboard.isWaiting(member.index) || fleet.children.has(member.index);
      if (isDue && machineOf(member) && mayDisrupt({ ...member, input: fleet.inputOf(member) }))
        addTo(byQueue, member.taskQueue || undefined, member);
    }
    for (const [queue, members] of byQueue) {
      const machines = pack(members.flatMap((member) => machineOf(member) ?? []));
      const found = unpack(await reading('Look up what the policies allow', queue).findQuotas({ machines }));
      members.forEach((member, place) => (member.quotas = found[place]?.length ? found[place] : undefined));
    }
  }
}
