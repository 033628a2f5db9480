import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import type { Verdict } from './checkers';
import { clock, describeCall, type Evidence, targetOf } from './evidence';
import type { Run } from './histories';
import type { Plan } from './plan';
import { Tally } from './tally';

/** What one round did, or several. */
export class Summary {
  readonly outcomes = new Map<string, Tally>();
  readonly faults = new Tally();
  /** Shows whether the checkers recognise each provider's writes. */
  readonly effects = new Tally();
  readonly excused = new Tally();
  readonly violations: Verdict[] = [];
  requests = 0;

  /** Workflows that ran, a fleet's members among them. The fleet, its planning and repeats are not counted as well. */
  get operations() {
    return [...this.outcomes].reduce((sum, [type, { total }]) => sum + (type === 'runFleet' ? 0 : total), 0);
  }

  outcomesOf(type: string) {
    return this.outcomes.set(type, this.outcomes.get(type) ?? new Tally()).get(type)!;
  }

  add(other: Summary) {
    for (const [type, tally] of other.outcomes) this.outcomesOf(type).addAll(tally);
    this.faults.addAll(other.faults);
    this.effects.addAll(other.effects);
    this.excused.addAll(other.excused);
    this.violations.push(...other.violations);
    this.requests += other.requests;
  }

  toString() {
    const outcomes = [...this.outcomes].sort().map(([type, tally]) => `  ${type} ${tally.total}: ${tally}`);
    return [
      `Operations: ${this.operations}, with ${this.requests} provider requests`,
      ...outcomes,
      `Faults: ${this.faults.total} (${this.faults})`,
      `Effects: ${this.effects}`,
      `Excused: ${this.excused}`,
      `Violations: ${this.violations.length}`,
    ].join('\n');
  }
}

export function outcomeOf({ result, failure, ending }: Run) {
  return result.outcome ?? failure?.type ?? ending;
}

/** All that happened to one resource: its changes, the requests about it, and the runs that made them. */
function timelineOf(evidence: Evidence, resource: string) {
  const calls = evidence.calls.filter((call) =>
    [call.resource, targetOf(call.activity.goal), targetOf(call.run.input)].includes(resource),
  );
  const isAbout = (run: Run) => targetOf(run.input) === resource || run.workflowId.includes(resource);
  const runs = new Set([...calls.map(({ run }) => run), ...evidence.runs.filter(isAbout)]);
  const lines: [number, string][] = [
    ...calls.map(
      ({ at, run, activity, attempt, write, method, path, notes, handlerStatus, fault }): [number, string] => [
        at,
        `${write ? 'WRITE' : 'read '} ${run.workflowId} ${activity.type}#${activity.id}.${attempt} ${activity.goal.kind}: ` +
          `${method} ${path} ${notes.action ?? ''} -> ${handlerStatus ?? 'unseen'}${fault ? ` [${fault}]` : ''}`,
      ],
    ),
    ...[...evidence.commands, ...evidence.silences]
      .filter(({ run }) => targetOf(run.input) === resource)
      .map((sent): [number, string] => [sent.at, `WRITE ${describeCall(sent)} -> ${sent.handlerStatus}`]),
    ...evidence
      .momentsOf(resource)
      .map(({ change: c }): [number, string] => [c.at, `  ${c.field} = ${c.to} (${c.cause})`]),
    ...[...runs].flatMap((run): [number, string][] => [
      [run.from, `START ${run.workflowId} ${JSON.stringify(run.input)}`],
      [run.to, `END   ${run.workflowId} ${outcomeOf(run)} ${run.failure?.message ?? ''}`],
    ]),
  ];
  return lines.sort(([one], [other]) => one - other).map(([at, line]) => `${clock(at)} ${line}`);
}

/** Keeps what is needed to understand a failure, or to replay its histories. */
export function keep(folder: string, evidence: Evidence, plan: Plan, violations: Verdict[]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(join(folder, 'histories'), { recursive: true });
  const save = (name: string, lines: string[]) => writeFileSync(join(folder, name), `${lines.join('\n')}\n`);
  for (const [index, { checker, message, resource, others = [] }] of violations.entries())
    save(`violation-${index + 1}.txt`, [
      `${checker}: ${message}`,
      ...(resource ? [resource, ...others] : []).flatMap((id) => ['', id, ...timelineOf(evidence, id)]),
    ]);
  for (const { workflowId, runId, history } of evidence.runs)
    save(join('histories', `${workflowId.replace(/[^\w.-]/g, '_')}.${runId}.json`), [historyToJSON(history)]);
  save(
    'runs.txt',
    evidence.runs.map(
      (run) => `${run.workflowId} ${run.to - run.from} ms ${outcomeOf(run)} ${run.failure?.message ?? ''}`,
    ),
  );
  save(
    'journal.jsonl',
    evidence.journal.map((record) => JSON.stringify(record)),
  );
  save(
    'webhooks.jsonl',
    evidence.deliveries.map((delivery) => JSON.stringify(delivery)),
  );
  save('approvals.json', [JSON.stringify(Object.fromEntries(evidence.approvals), undefined, 2)]);
  const { listings, freezes } = evidence.operator;
  save('operator.json', [JSON.stringify({ listings, freezes }, undefined, 2)]);
  save('plan.json', [JSON.stringify(plan, undefined, 2)]);
  save('workers.log', [evidence.workers.logs]);
}
