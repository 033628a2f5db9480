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
  atMost: { words: '≤', holds: (figure, limit) => figure <= limit },
  atLeast: { words: '≥', holds: (figure, limit) => figure >= limit },
};

const round = (number) => Number(number.toPrecision(3));
const withUnit = (text, unit) => `${text}${!unit || unit.startsWith('/') ? '' : ' '}${unit}`;

/** A row's lines with their figures. A ratio is the median of each run's own. */
function judge(row, samples) {
  return row.lines.map((line) => {
    const [bound, limit] = Object.entries(line.ratio ?? line.value ?? {})[0] ?? [];
    const target = bound && `${bounds[bound].words} ${line.ratio ? limit : withUnit(limit, line.unit)}`;
    if (!samples) return { ...line, row: row.name, target };
    const ours = samples.map((sample) => sample[line.ours]);
    const theirs = line.theirs && samples.map((sample) => sample[line.theirs]);
    if (![...ours, ...(theirs ?? [])].every(Number.isFinite)) throw new Error(`No figure for "${line.work}"`);
    const times = theirs && median(ours.map((figure, run) => figure / theirs[run]));
    const figure = line.ratio ? times : line.worstRun ? Math.max(...ours) : median(ours);
    return {
      ...line,
      row: row.name,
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
  return withUnit(round(median(figures)), unit) + (least === most ? '' : ` (${least}–${most})`);
}

function tableOf(lines) {
  const cells = lines.map(({ row, work, repeats, beside, unit, figures, times, target = '', met }, place) => [
    row === lines[place - 1]?.row ? '' : `\`${row}\``,
    work,
    repeats ? '' : figures ? spread(figures.ours, unit) : 'not measured',
    figures?.theirs ? `${beside}: ${withUnit(round(median(figures.theirs)), unit)}` : '',
    times === undefined ? '' : round(times),
    met === false ? `${target}, **missed**` : target,
  ]);
  const heading = ['Row', 'Work', 'Rackhand', 'Beside', 'Ratio', 'Target'];
  return [heading, heading.map(() => '---'), ...cells].map((line) => `| ${line.join(' | ')} |`).join('\n');
}

/** Merges a row's samples into results.json. */
async function save(row, { samples, peer }) {
  const results = JSON.parse(readFileSync(RESULTS, 'utf8'));
  const machine = `${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`;
  results[row.name] = { machine, peer, samples };
  await writeFormatted(RESULTS, JSON.stringify(results, null, 2));
}

/** Writes the page's table and its chart from results.json. */
async function publish() {
  const results = JSON.parse(readFileSync(RESULTS, 'utf8'));
  const lines = rows.flatMap((row) => judge(row, results[row.name]?.samples));
  const all = (field) => [...new Set(rows.flatMap(({ name }) => results[name]?.[field] ?? []))];
  // The growth rows' ratios would dwarf the rest.
  const charted = lines.filter(({ row, ratio, figures }) => ratio && figures && !row.startsWith('growth-'));
  writeFileSync(join(ROOT, 'docs', 'performance.svg'), chartOf(charted));
  const conditions = [...all('machine'), ...all('peer')].map((each) => `${each}.`).join(' ');
  const section = `${tableOf(lines)}\n\n${conditions}`;
  const between = /(<!-- bench:start -->)[^]*(<!-- bench:end -->)/;
  const page = readFileSync(PAGE, 'utf8').replace(between, (_, start, end) => `${start}\n\n${section}\n\n${end}`);
  await writeFormatted(PAGE, page);
}

async function writeFormatted(filepath, text) {
  writeFileSync(filepath, await prettier.format(text, { ...(await prettier.resolveConfig(filepath)), filepath }));
}

module.exports = { judge, publish, save, tableOf };
