import { setTimeout as sleep } from 'node:timers/promises';
import { readLedger } from '../../src/activities/ledger/read';
import type { Entry } from '../../src/cli/ls-text';
import { mendOf } from '../../src/cli/mend';
import { listRuns, ONLY_WORK } from './histories';
import type { PlannedStory } from './plan';
import { type Stage, TASK_QUEUE } from './stage';
import { note, type Request, RETRY } from './stories/story';

const ROUND_MS = 2000;
/** Temporal's lists, on which `ls` rests, lag behind. */
export const VISIBILITY_LAG_MS = 1000;

/** What `rackhand ls --attention` printed. */
export interface Listing {
  from: number;
  to: number;
  resources: string[];
  error?: string;
}

/** From the command's return until the thaw was asked for. */
export interface Freeze {
  cloud?: string;
  from: number;
  to: number;
}

/** A half-done patch stays listed once its machine is back, so it must not stand in for what a later run leaves. */
function resourcesOf({ resources, mend }: Entry) {
  return mend?.startsWith('To finish its work') ? [] : resources;
}

/** The person on call, who uses the real command, and puts machines back with the job that it suggests. */
export class Operator {
  readonly listings: Listing[] = [];
  readonly freezes: Freeze[] = [];
  private dismissed = false;

  constructor(private readonly stage: Stage) {}

  dismiss() {
    this.dismissed = true;
  }

  /** With so short a `--since`, only what stays listed until it is mended counts. */
  async list() {
    const from = Date.now();
    const found = await this.stage.command('ls', '--attention', '--json', '--since', '1s').then(
      (output) => ({ resources: output.split('\n').flatMap((line) => (line ? resourcesOf(JSON.parse(line)) : [])) }),
      (error: Error) => ({ resources: [], error: error.message }),
    );
    this.listings.push({ from, to: Date.now(), ...found });
  }

  async freeze(cloud: string | undefined, meanwhile: () => Promise<unknown>) {
    const scope = cloud ? ['--cloud', cloud] : [];
    await this.stage.command('freeze', '--reason', 'A holiday', ...scope);
    const from = Date.now();
    await meanwhile();
    this.freezes.push({ cloud, from, to: Date.now() });
    await this.stage.command('thaw', ...scope);
  }

  /** Mends a site's machines only while it has work to do, so that the end of a round finds some left out. */
  async tend(stories: PlannedStory[]) {
    const sites = stories.filter(({ site }) => site);
    let seen = new Set<string>();
    for (let round = 0; sites.length > 0 && !this.dismissed; round++, await sleep(ROUND_MS)) {
      // Temporal may be restarting.
      const leftOut = await this.findLeftOut(sites).catch(() => []);
      for (const { id, job } of leftOut.filter(({ id }) => seen.has(id))) {
        note(this.stage.sandbox, id, { guest: 'well' });
        const options = { workflowId: `mend-${id}-${round}`, args: [{ ...job.input, retry: RETRY }] };
        await this.stage.client.workflow.start(job.workflow, { ...options, taskQueue: TASK_QUEUE }).catch(() => {});
      }
      seen = new Set(leftOut.map(({ id }) => id));
    }
  }

  private async findLeftOut(sites: PlannedStory[]) {
    const { client } = this.stage;
    const running = await listRuns(client, `ExecutionStatus = 'Running' AND ${ONLY_WORK}`);
    const runs = (prefix: string) => running.some(({ workflowId }) => workflowId.startsWith(prefix));
    const ids = sites.flatMap(({ name, ids }) => (runs(`${name}.`) ? ids : [])).filter((id) => !runs(`mend-${id}`));
    if (ids.length === 0) return [];
    const ledger = await readLedger(client, this.stage.ledgerId('sandbox'));
    return ids.flatMap((id) => {
      const { machine, leftOut } = ledger.find(id) ?? {};
      return machine && leftOut ? [{ id, job: mendOf(machine, leftOut, {}).job as Request }] : [];
    });
  }
}
