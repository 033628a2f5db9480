import { z } from 'zod';
import type { Change, Ending, SeenStatus } from './follow';
import { exitCodes } from './exit-codes';
import { harmless, jsonLine, styled } from './terminal';

const BAR_WIDTH = 30;

const resultSchema = z
  .looseObject({
    outcome: z.string().optional(),
    warning: z.string().optional(),
    steps: z.array(z.string()).optional(),
    failed: z.number().optional(),
  })
  .catch({});

/** What is worth showing, by label. The texts are harmless. */
export function rowsOf(change: Change): [label: string, text: string][] {
  if (change.event === 'notice') return [['notice', harmless(change.message)]];
  const { status } = change;
  const joined = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(': ');
  const rows: [string, string | undefined][] = [
    ['phase', joined(status.phase, status.activity)],
    ['fleet', status.fleet && progressBar(status.fleet)],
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
  return rowsOf(change)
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
  const { outcome, failed = 0 } = resultSchema.parse(ending.result);
  if (outcome === 'rejected') return exitCodes.stopped;
  return outcome === 'halted' || failed > 0 ? exitCodes.failed : exitCodes.ok;
}

export function closingLines(ending: Ending): string[] {
  if (ending.event === 'failed') return [styled('red', harmless(`failed: ${ending.type}: ${ending.message}`))];
  if (ending.event !== 'completed') return [styled('yellow', harmless(`${ending.event}: ${ending.message}`))];
  const { outcome, warning, steps = [], ...rest } = resultSchema.parse(ending.result);
  const headline = harmless(outcome ? `completed: ${outcome}` : 'completed');
  return [
    styled(exitCodeOf(ending) === exitCodes.ok ? 'green' : 'red', headline),
    ...(warning ? [styled('yellow', `  warning: ${harmless(warning)}`)] : []),
    ...steps.map((step) => `  - ${harmless(step)}`),
    ...Object.entries(rest).map(([name, value]) => `  ${harmless(`${name}: ${textOf(value)}`)}`),
  ];
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : jsonLine(value ?? null);
}
