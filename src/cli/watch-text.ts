import { z } from 'zod';
import { effect } from '../contract/effects';
import { fleetResult, resultEntry } from '../contract/fleet';
import { describeEffect } from '../model/effects';
import { exitCodes } from './exit-codes';
import type { Change, Ending, SeenStatus } from './follow';
import { aligned, harmless, jsonLine, styled } from './terminal';

const BAR_WIDTH = 16;
const MAX_GROUPS_SHOWN = 8;
const MAX_MEMBERS_SHOWN = 50;
/** Outcomes after which a script must not go on as if the work were done. */
const NOT_AS_ASKED = ['halted', 'abandoned', 'spared'];

const { succeeded, failed, skipped, haltedBecause, warning } = fleetResult;
const results = z.array(resultEntry.omit({ index: true }));
const fleetSchema = z.object({ succeeded, failed, skipped, haltedBecause, warning, results });

const resultSchema = z
  .looseObject({ outcome: z.string(), warning, steps: z.array(z.string()), succeeded, failed, skipped })
  .partial()
  .extend({ effects: z.array(effect.loose()).optional().catch(undefined) })
  .catch({});

/** What is worth showing, by label. The texts are harmless. */
export function rowsOf(change: Change, maxGroups = MAX_GROUPS_SHOWN): [label: string, text: string][] {
  if (change.event === 'notice') return [['notice', harmless(change.message)]];
  const { status } = change;
  const groups = status.groups && status.groups.length <= maxGroups ? status.groups : [];
  const untold = status.blockedBy?.filter(({ id, name = id }) => !status.activity?.includes(name));
  const joined = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(': ');
  const rows: [string, string | undefined][] = [
    ['phase', joined(status.phase, status.activity)],
    ['fleet', status.fleet && progressBar(status.fleet)],
    ...groups.map((group): [string, string] => [harmless(group.name) || 'no group', progressBar(group)]),
    ['running', status.runningLongest?.join(', ')],
    ['blocked by', untold?.map(({ id, name, why }) => `${name ?? id} (${why})`).join(', ')],
    ['held until', status.holdUntil],
    ['provider', joined(status.providerState, status.providerMessage)],
    ['behind', status.waitingFor],
    ['failed attempts', status.errorCount > 0 ? String(status.errorCount) : undefined],
    ['last failure', joined(status.errorType, status.errorMessage)],
    ['next retry', status.nextRetryAt],
    ['calls failing', status.lastCallError],
  ];
  return rows.flatMap(([label, text]) => (text ? [[label, harmless(text)] as [string, string]] : []));
}

export function lineOf(change: Change): string {
  return rowsOf(change, 0)
    .map(([label, text], index) => (index === 0 ? text : `${label}: ${text}`))
    .join(' | ');
}

function progressBar({ total, succeeded, failed, skipped, running }: NonNullable<SeenStatus['fleet']>): string {
  const ended = succeeded + failed + skipped;
  const filled = ended >= total ? BAR_WIDTH : Math.floor((ended / total) * BAR_WIDTH);
  const bar = '#'.repeat(filled).padEnd(BAR_WIDTH, '-');
  return `[${bar}] ${ended}/${total}: ${running} running, ${failed} failed, ${skipped} skipped`;
}

export function exitCodeOf(ending: Ending): number {
  if (ending.event === 'failed') return exitCodes.failed;
  if (ending.event !== 'completed') return exitCodes.stopped;
  // A fleet returns its tally even when operations failed.
  const { outcome = '', succeeded, failed = 0, skipped = 0, unhealthy } = resultSchema.parse(ending.result);
  if (unhealthy) return exitCodes.failed;
  if (outcome === 'rejected') return exitCodes.stopped;
  const members = fleetSchema.safeParse(ending.result).data?.results ?? [];
  const spared = members.filter((member) => member.outcome === 'spared').length;
  const didNothing = succeeded === spared && skipped + spared > 0;
  return NOT_AS_ASKED.includes(outcome) || failed > 0 || didNothing ? exitCodes.failed : exitCodes.ok;
}

/** Whether a fleet that ended so may have members that did not finish. */
export function mayHaveLeftWork(ending: Ending): boolean {
  if (ending.event !== 'completed') return ending.event === 'cancelled';
  const { outcome, failed = 0 } = resultSchema.parse(ending.result);
  return outcome === 'halted' || (outcome === 'completed' && failed > 0);
}

export function closingLines(ending: Ending): string[] {
  if (ending.event === 'failed') return [styled('red', harmless(`failed: ${ending.type}: ${ending.message}`))];
  if (ending.event !== 'completed') {
    const { event, message, summary } = ending;
    return [styled('yellow', harmless(`${event}: ${message}`)), ...(summary ? [`  ${harmless(summary)}`] : [])];
  }
  const fleet = fleetSchema.safeParse(ending.result).data;
  const { outcome, warning, steps = [], effects = [], ...rest } = resultSchema.parse(ending.result);
  const headline = harmless(
    fleet && outcome ? `The fleet ended: ${outcome}` : ['completed', outcome].filter(Boolean).join(': '),
  );
  const verdict = styled(exitCodeOf(ending) === exitCodes.ok ? 'green' : 'red', headline);
  if (fleet && outcome !== 'planned') return [verdict, ...fleetLines(fleet)];
  return [
    verdict,
    ...(warning ? [styled('yellow', `  warning: ${harmless(warning)}`)] : []),
    ...(steps.length > 0 ? steps : effects.map(describeEffect)).map((step) => `  - ${harmless(step)}`),
    ...Object.entries(rest).map(([name, value]) => `  ${harmless(`${name}: ${textOf(value)}`)}`),
  ];
}

/** Failures and then warnings come first, so they are never the ones left out. */
function fleetLines(fleet: z.output<typeof fleetSchema>): string[] {
  const { succeeded, failed, skipped, haltedBecause, results } = fleet;
  const rank = ({ errorType, errorMessage, warning }: (typeof results)[number]): number =>
    (errorType ?? errorMessage) ? 0 : warning ? 1 : 2;
  const shown = results.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_MEMBERS_SHOWN);
  const rows = shown.map(({ workflowId, id, name, outcome, errorType, errorMessage, warning }) =>
    [name || id || workflowId, errorType ?? outcome ?? '', errorMessage ?? warning ?? ''].map(harmless),
  );
  return [
    ...aligned(rows).map((line, index) => `  ${shown[index]?.errorType ? styled('red', line) : line}`),
    ...(results.length > shown.length ? ['  and more, which "rackhand watch --json" lists'] : []),
    ...(fleet.warning ? [styled('yellow', `Warning: ${harmless(fleet.warning)}`)] : []),
    ...(haltedBecause ? [styled('red', `Halted: ${harmless(haltedBecause)}`)] : []),
    `${succeeded} succeeded, ${failed} failed, ${skipped} skipped.`,
  ];
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : jsonLine(value ?? null);
}
