const { readFileSync, writeFileSync } = require('node:fs');
const { availableParallelism, totalmem } = require('node:os');
const { join } = require('node:path');
const prettier = require('prettier');
const { chartOf } = require('./chart');
const { median } = require('./measure');
const rows = require('./rows');

const ROOT = join(__dirname, '..');
const RESULTS = join(ROOT, 'bench', 'results.json');
const PAGE = join(ROOT, 'docs', 'performance.md');
const bounds = {
  atMost: { words: 'at most', holds: (figure, limit) => figure <= limit },
  below: { words: 'below', holds: (figure, limit) => figure < limit },
  atLeast: { words: 'at least', holds: (figure, limit) => figure >= limit },
};

const round = (number) => Number(number.toPrecision(3));
const withUnit = (text, unit) => `${text}${!unit || unit.startsWith('/') ? '' : ' '}${unit}`;

/** A row's lines with their figures. A ratio is the median of each run's own. */
function judge(row, samples) {
  return row.lines.map((line) => {
    const [bound, limit] = Object.entries(line.ratio ?? line.value ?? {})[0] ?? [];
    const target = bound && `${bounds[bound].words} ${withUnit(limit, line.ratio ? 'times' : line.unit)}`;
    if (!samples) return { ...line, target };
    const ours = samples.map((sample) => sample[line.ours]);
    const theirs = line.theirs && samples.map((sample) => sample[line.theirs]);
    if (![...ours, ...(theirs ?? [])].every(Number.isFinite)) throw new Error(`No figure for "${line.work}"`);
    const times = theirs && median(ours.map((figure, run) => figure / theirs[run]));
    const figure = line.ratio ? times : line.worstRun ? Math.max(...ours) : median(ours);
    return {
      ...line,
      target,
      limit,
      figures: { ours, theirs },
      times,
      met: bound && bounds[bound].holds(figure, limit),
    };
  });
}

function spread(figures, unit) {
  const [least, most] = [Math.min(...figures), Math.max(...figures)].map(round);
  return withUnit(round(median(figures)), unit) + (least === most ? '' : ` (${least} to ${most})`);
}

function tableOf(lines) {
  const cells = lines.map(({ work, beside = '', unit, figures, times, target = '', met }) => [
    work,
    figures ? spread(figures.ours, unit) : 'not measured',
    figures?.theirs ? `${beside}: ${spread(figures.theirs, unit)}` : beside,
    times === undefined ? '' : round(times),
    target,
    met === undefined ? '' : met ? 'met' : '**missed**',
  ]);
  const heading = ['Work', 'Rackhand', 'Beside', 'Ratio', 'Target', 'Verdict'];
  return [heading, heading.map(() => '---'), ...cells].map((line) => `| ${line.join(' | ')} |`).join('\n');
}

/** Merges a row's samples into results.json. */
async function save(row, { samples, peer }) {
  const results = JSON.parse(readFileSync(RESULTS, 'utf8'));
  const machine = `${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`;
  results[row.name] = { machine, peer, samples };
  await writeFormatted(RESULTS, JSON.stringify(results, null, 2));
}

/** Writes the page's tables and its chart from results.json. */
async function publish() {
  const results = JSON.parse(readFileSync(RESULTS, 'utf8'));
  const lines = rows.flatMap((row) => {
    const { samples, release } = results[row.name] ?? {};
    return judge(row, samples).map((line) => (release ? { ...line, work: `${line.work} (${release})` } : line));
  });
  const conditions = new Map();
  for (const [name, result] of Object.entries(results)) {
    const runs = `${result.samples.length} run${result.samples.length > 1 ? 's' : ''}`;
    const text = `${runs} on ${result.machine}${result.peer ? `, beside ${result.peer}` : ''}`;
    conditions.set(text, [...(conditions.get(text) ?? []), `\`${name}\``]);
  }
  const charted = lines.filter(({ ratio, figures }) => ratio && figures);
  if (charted.length > 0) writeFileSync(join(ROOT, 'docs', 'performance.svg'), chartOf(charted));
  const section = [
    ...(charted.length > 0 ? ['![Each ratio in the table below, beside its target](performance.svg)'] : []),
    tableOf(lines),
    [...conditions].map(([text, names]) => `- ${names.join(', ')}: ${text}.`).join('\n'),
  ].join('\n\n');
  const leading = tableOf(lines.filter(({ leads }) => leads));
  await writeFormatted(PAGE, fill(fill(readFileSync(PAGE, 'utf8'), 'leading', leading), 'bench', section));
}

function fill(page, marker, text) {
  const between = new RegExp(`(<!-- ${marker}:start -->)[^]*(<!-- ${marker}:end -->)`);
  return page.replace(between, (_, start, end) => `${start}\n\n${text}\n\n${end}`);
}

async function writeFormatted(filepath, text) {
  writeFileSync(filepath, await prettier.format(text, { ...(await prettier.resolveConfig(filepath)), filepath }));
}

module.exports = { judge, publish, save, tableOf };
