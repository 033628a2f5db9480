import { randomInt } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { formatDuration, MINUTE } from '../../src/contract/duration';
import { findTemporal } from '../../src/dev/find-temporal';
import { buildIn } from '../support/private-build';
import { type BreakName, breaks, damage, ROOT } from './build';
import type { Scope } from './plan';
import { Summary } from './report';
import { openStages, playRound, type Round } from './round';

const KEPT = join(ROOT, '.cache', 'chaos');
const ROUND_SIZE = 500;
const DEFAULT_OPERATIONS = 200;
const CI = { seeds: [1, 2], operations: 60 };
/** Each round idles while it starts, recovers from an outage and ends, so this many are in full swing at once. */
const ROUNDS_AT_ONCE = { large: 2, small: 3 };
const SHOWN_VIOLATIONS = 20;

type Tools = Pick<Round, 'cli' | 'dist'>;

function wholeNumber(text: string) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

const options = new Command('npm run chaos --')
  .description('Runs operations under faults, and checks the invariants. See docs/reliability.md.')
  .option('--seed <n>', "the first round's seed; each further round takes the next (default: random)", wholeNumber)
  .option('--operations <n>', `how many operations to run (default: ${DEFAULT_OPERATIONS})`, wholeNumber)
  .addOption(new Option('--minutes <n>', 'start rounds for this long').argParser(wholeNumber).conflicts('operations'))
  .addOption(
    new Option('--break <name>', 'take a safeguard out of a private build, and pass only if its checker notices')
      .choices([...Object.keys(breaks), 'all'])
      .conflicts(['seed', 'operations', 'minutes']),
  )
  .addOption(
    new Option('--ci', 'a few fixed seeds and every break').conflicts(['seed', 'operations', 'minutes', 'break']),
  )
  .parse()
  .opts<{ seed?: number; operations?: number; minutes?: number; break?: BreakName | 'all'; ci?: boolean }>();

const total = new Summary();
const { log } = console;

async function search(tools: Tools, seed: number, scope: Scope, onCalm: () => void) {
  const began = Date.now();
  const isMix = 'operations' in scope;
  const name = isMix ? `seed ${seed}` : 'no break';
  const keepIn = join(KEPT, name.replace(' ', '-'));
  const summary = await playRound({ ...tools, seed, scope, keepIn, onCalm });
  const { violations } = summary;
  total.add(summary);
  const size = `${summary.operations} operations, ${summary.faults.total} faults, ${formatDuration(Date.now() - began)}`;
  log(`${violations.length > 0 ? 'FAIL' : 'ok  '} ${name}: ${size}`);
  if (violations.length === 0) return true;
  for (const [index, { checker, message }] of violations.slice(0, SHOWN_VIOLATIONS).entries())
    log(`  ${index + 1}. ${checker}: ${message}`);
  log(`  Timelines, histories and journal: ${relative(process.cwd(), keepIn)}`);
  log(`  Again: npm run chaos -- ${isMix ? `--seed ${seed} --operations ${scope.operations}` : '--break all'}`);
  return false;
}

async function sabotage(tools: Tools, name: BreakName, onCalm: () => void) {
  const { caughtBy } = breaks[name];
  const round = { ...tools, dist: damage(tools.dist, name), seed: 1, scope: { provocations: [name] }, onCalm };
  const caught = (await playRound(round)).violations.find(({ checker }) => checker === caughtBy);
  if (caught) log(`ok   break ${name}: caught by ${caughtBy}: ${caught.message}`);
  else log(`FAIL break ${name}: ${caughtBy} noticed nothing`);
  return caught !== undefined;
}

type Trial = (onCalm: () => void) => Promise<boolean>;

function* trials(tools: Tools): Iterable<Trial> {
  const { seed: firstSeed = randomInt(1, 1e8), minutes } = options;
  if (options.ci)
    for (const seed of CI.seeds) yield (onCalm) => search(tools, seed, { operations: CI.operations }, onCalm);
  if (options.ci ?? options.break) {
    const names = options.ci || options.break === 'all' ? (Object.keys(breaks) as BreakName[]) : [options.break!];
    // The same stories must pass on the whole build, or else a catch would prove nothing.
    yield (onCalm) => search(tools, 1, { provocations: names }, onCalm);
    for (const name of names) yield (onCalm) => sabotage(tools, name, onCalm);
    return;
  }
  const stopAt = Date.now() + (minutes ?? Infinity) * MINUTE;
  let left = minutes ? Infinity : (options.operations ?? DEFAULT_OPERATIONS);
  for (let seed = firstSeed; left > 0 && Date.now() < stopAt; seed++, left -= ROUND_SIZE) {
    const operations = Math.min(left, ROUND_SIZE);
    log(`     seed ${seed}: starting ${operations} operations`);
    yield (onCalm) => search(tools, seed, { operations }, onCalm);
  }
}

async function main(folder: string) {
  const began = Date.now();
  const cli = await findTemporal({ cacheDir: join(ROOT, '.rackhand', 'cache'), say: log });
  const verdicts: Promise<boolean>[] = [];
  const broke = (error: unknown) => (log('FAIL The simulation itself failed:', error), false);
  const queue = trials({ cli, dist: buildIn(folder) });
  // A round's end is mostly waiting, so the next one begins meanwhile.
  const lane = async () => {
    for (const trial of queue) await new Promise<void>((calm) => verdicts.push(trial(calm).catch(broke).finally(calm)));
  };
  await Promise.all(Array.from({ length: ROUNDS_AT_ONCE[options.ci || options.break ? 'small' : 'large'] }, lane));

  const passed = (await Promise.all(verdicts)).filter(Boolean).length;
  if (total.operations > 0) log(`\n${total}`);
  log(`Time: ${formatDuration(Date.now() - began)}\n${passed} passed, ${verdicts.length - passed} failed`);
  return passed === verdicts.length ? 0 : 1;
}

mkdirSync(KEPT, { recursive: true });
const folder = mkdtempSync(join(KEPT, 'build-'));

async function exit(code: number) {
  await Promise.allSettled([...openStages].map((stage) => stage.close()));
  rmSync(folder, { recursive: true, force: true });
  process.exit(code);
}

const abort = (error: unknown) => (console.error(error), exit(1));
process.on('unhandledRejection', abort);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => exit(130));
main(folder).then(exit, abort);
