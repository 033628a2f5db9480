import { setTimeout as sleep } from 'node:timers/promises';
import { inputs } from '../../src/operations/schemas';
import type { Sandbox } from '../../src/sandbox';
import { check } from './checkers';
import { Director } from './director';
import { effectsOf, isForHook } from './effects';
import { Evidence } from './evidence';
import { fetchRuns, listRuns, ONLY_WORK } from './histories';
import { Operator, VISIBILITY_LAG_MS } from './operator';
import { makePlan, type Scope } from './plan';
import { ProviderFaults } from './provider-faults';
import { Random } from './random';
import { keep, outcomeOf, Summary } from './report';
import { Stage } from './stage';
import { WebhookFaults } from './webhook-faults';

export interface Round {
  scope: Scope;
  seed: number;
  cli: string;
  dist: string;
  /** Where to keep the evidence of a failure. */
  keepIn?: string;
  /** Called when only the last few operations are left, so that another round can use the processors. */
  onCalm?: () => void;
}

export const openStages = new Set<Stage>();

/** Plays one seed, lets everything finish, and judges it. */
export async function playRound(round: Round): Promise<Summary> {
  const random = new Random(String(round.seed));
  const summary = new Summary();
  const stage = new Stage(round.cli, round.dist);
  const operator = new Operator(stage);
  const isCalm = 'provocations' in round.scope;
  let director: Director | undefined;
  openStages.add(stage);
  try {
    await stage.build(random.fork('guests'));
    journalMaasImages(stage.sandbox);
    const plan = makePlan(stage.sandbox, random.fork('plan'), round.scope);
    const sites = plan.stories.flatMap(({ site }) => site ?? []);
    const hasSmallCache = !isCalm && round.seed % 2 === 0;
    if (hasSmallCache) summary.faults.add('small workflow cache');
    await stage.open(sites, isCalm ? [{}] : [{ hasSmallCache }, {}]);
    const providerFaults = new ProviderFaults(stage.sandbox, random.fork('faults'), summary.faults);
    const webhookFaults = new WebhookFaults(stage.receiver, random.fork('webhooks'), summary.faults);
    const stopFaults = () => [providerFaults, webhookFaults].forEach((faults) => faults.stop());
    if (isCalm) stopFaults();
    director = new Director(stage, operator, plan, summary.faults);
    void operator.tend(plan.stories);
    await director.play();
    stopFaults();
    round.onCalm?.();
    await drain(stage, director);
    operator.dismiss();
    if (!isCalm || plan.stories.some(({ site }) => site)) {
      await sleep(VISIBILITY_LAG_MS);
      await operator.list();
    }

    // Taken first, so that the histories account for all of it even if something still runs.
    const journal = [...stage.sandbox.journal.records];
    const deliveries = [...webhookFaults.deliveries];
    const runs = await fetchRuns(stage.client);
    const workers = { logs: stage.logs(), secrets: stage.secrets(), crashes: stage.crashes, outages: !isCalm };
    const evidence = new Evidence(runs, journal, workers, deliveries, director.approvals, operator);
    for (const verdict of check(evidence)) {
      if (verdict.excuse) summary.excused.add(verdict.excuse);
      else summary.violations.push(verdict);
    }
    stage.replacements.forEach(() => summary.excused.add('a frozen worker exited on waking'));
    count(evidence, summary);
    if (round.keepIn && summary.violations.length > 0) keep(round.keepIn, evidence, plan, summary.violations);
    return summary;
  } finally {
    director?.dismiss();
    operator.dismiss();
    await stage.close();
    openStages.delete(stage);
  }
}

async function drain({ client }: Stage, director: Director) {
  await director.finished();
  // Temporal's lists lag a little, so one empty answer proves nothing.
  for (let quiet = 0; quiet < 3 && !director.isStuck; await sleep(300))
    quiet = (await listRuns(client, `ExecutionStatus = 'Running' AND ${ONLY_WORK}`)).length === 0 ? quiet + 1 : 0;
}

function count(evidence: Evidence, summary: Summary) {
  const { workflows, calls, journal } = evidence;
  for (const { action, write } of effectsOf(evidence)) summary.effects.add(`${write.service} ${action}`);
  for (const { activity } of evidence.writes.filter((write) => write.accepted && isForHook(write)))
    summary.effects.add(`hook ${activity.step}`);
  summary.effects.add('command', evidence.commands.length);
  summary.effects.add('silence', evidence.silences.length);
  for (const [workflowId, runs] of workflows) {
    const run = runs.at(-1)!;
    if (run.type in inputs && !workflowId.endsWith('-plan')) summary.outcomesOf(run.type).add(outcomeOf(run));
    if (runs.length > 1 && runs[0]!.ending === 'timed out') summary.faults.add('retry by Temporal');
    if (run.failure?.type === 'TimedOut') summary.faults.add('timeout');
  }
  for (const record of journal) {
    const isTaking = record.kind === 'change' && record.field.startsWith('tenan') && record.to;
    if (isTaking && (record.cause === 'rival' || record.to?.startsWith('rival/'))) summary.faults.add('rival');
  }
  summary.requests = calls.length;
}

/** The MAAS simulator journals no image. */
function journalMaasImages({ journal, maas }: Sandbox) {
  journal.listen((record) => {
    if (record.kind !== 'change' || record.service !== 'maas' || record.to !== 'Deploying') return;
    const { resource } = record;
    const to = maas.machine(resource)?.distroSeries ?? null;
    journal.recordChange({ service: 'chaos', resource, field: 'image', from: null, to, cause: 'deploy' });
  });
}
