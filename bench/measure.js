const { execFile } = require('node:child_process');
const { readFileSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');

const exec = promisify(execFile);

/** How many seconds the work took. */
async function timed(work) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

async function repeat(times, work) {
  const results = [];
  for (let turn = 0; turn < times; turn++) results.push(await work(turn));
  return results;
}

/** Measures each side in turn. Every other run goes backwards, so that no side always has the warmer machine. */
async function sideBySide(run, sides) {
  const sample = {};
  for (const side of run % 2 === 0 ? sides : sides.toReversed()) Object.assign(sample, await side());
  return sample;
}

async function until(what, test, gapMs = 200) {
  for (const giveUpAt = Date.now() + 20 * 60_000; !(await test()); await sleep(gapMs)) {
    if (Date.now() > giveUpAt) throw new Error(`Gave up waiting for ${what}`);
  }
}

function inParallel(items, work, atOnce = 25) {
  const left = [...items];
  const lane = async () => {
    while (left.length > 0) await work(left.pop());
  };
  return Promise.all(Array.from({ length: atOnce }, lane));
}

const memoryMiB = (field) => (pid) =>
  Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
const residentMiB = memoryMiB('VmRSS');
const peakMiB = memoryMiB('VmHWM');

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.ceil((sorted.length - 1) / 2)]) / 2;
}

module.exports = { exec, inParallel, median, peakMiB, repeat, residentMiB, sideBySide, sleep, timed, until };
