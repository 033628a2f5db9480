const { join, resolve } = require('node:path');
const { parseArgs } = require('node:util');
const { judge, publish, save, tableOf } = require('./report');
const rows = require('./rows');
const { Stage } = require('./stage');

const usage = `Usage: npm run bench -- [--runs N] [--only ROW]... [--trial] [--scale FRACTION] [--dist FOLDER]
Rows: ${rows.map(({ name }) => name).join(', ')}. A trial, or a run at any scale but 1, is printed and not saved.`;

function readOptions() {
  const { values } = parseArgs({
    options: {
      runs: { type: 'string' },
      only: { type: 'string', multiple: true, default: [] },
      trial: { type: 'boolean', default: false },
      scale: { type: 'string', default: '1' },
      dist: { type: 'string', default: join(__dirname, '..', 'dist') },
    },
  });
  const [runs, scale] = [values.runs === undefined ? undefined : Number(values.runs), Number(values.scale)];
  if (runs !== undefined && !(Number.isInteger(runs) && runs > 0))
    throw new Error('--runs must be a whole number above 0.');
  if (!(scale > 0 && scale <= 1)) throw new Error('--scale must be above 0 and at most 1.');
  const names = values.only;
  const unknown = names.find((name) => !rows.some((row) => row.name === name));
  if (unknown) throw new Error(`There is no row "${unknown}".`);
  const chosen = rows.filter((row) => names.length === 0 || names.includes(row.name));
  return { runs, scale, chosen, saves: scale === 1 && !values.trial, dist: resolve(values.dist) };
}

/** Each row has a Temporal server of its own, so that it inherits no history from the rows before it. */
async function measure(row, { runs, scale, dist }) {
  const stage = new Stage(dist, scale);
  let exiting;
  const interrupt = () => (exiting = stage.close().finally(() => process.exit(130)));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    await stage.open(row.serverArgs);
    const samples = await row.measure(stage, runs ?? row.runs ?? 3);
    return { samples, peer: stage.peer };
  } finally {
    // An interrupted row fails, and the next must not begin.
    await (exiting ?? stage.close());
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

async function main(options) {
  for (const row of options.chosen) {
    console.log(`Measuring ${row.name}...`);
    const began = Date.now();
    try {
      const result = await measure(row, options);
      const lines = judge(row, result.samples);
      console.log(`${tableOf(lines)}\nTook ${Math.round((Date.now() - began) / 1000)} s.\n`);
      if (options.saves) await save(row, result).then(publish);
    } catch (error) {
      console.error(`${row.name} could not be measured:`, error);
      process.exitCode = 1;
    }
  }
}

try {
  // A failed row can leave calls to its Temporal server retrying.
  void main(readOptions()).then(() => process.exit());
} catch (error) {
  console.error(`${error.message}\n${usage}`);
  process.exitCode = 2;
}
