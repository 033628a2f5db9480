const { peakMiB, repeat, sideBySide, sleep, timed } = require('./measure');

const TIMES = 10;
const CAP = { MiB: 1024, seconds: 600 };

/**
 * A row that compares work of some `size` with a tenth of it. `setUp(stage, sandbox)` returns the function that
 * prepares work of any size, which in turn returns the work to be timed.
 */
function growthRow({ name, work, size, runs, setUp }) {
  const beside = 'A tenth';
  return {
    name,
    runs,
    lines: [
      { work, unit: 's', ours: 'wholeSeconds', beside, theirs: 'tenthSeconds', ratio: { atMost: TIMES } },
      // Most of a worker's memory is there before any work, so ten times would be no test.
      { work: 'Its peak memory', unit: 'MiB', ours: 'wholeMiB', beside, theirs: 'tenthMiB', ratio: { atMost: 2 } },
    ],
    async measure(stage, runs) {
      const prepare = await setUp(stage, await stage.startSandbox());
      const tenth = stage.scaled(size / TIMES);
      const side = (side, count) => async () => {
        const worker = await stage.startWorker();
        await capped(worker, await prepare(1));
        const seconds = await capped(worker, await prepare(count));
        const figures = { [`${side}Seconds`]: seconds, [`${side}MiB`]: peakMiB(worker.pid) };
        // A lock that outlived this worker would be work for the next one.
        await stage.untilIdle();
        await worker.kill();
        return figures;
      };
      return repeat(runs, (run) => sideBySide(run, [side('tenth', tenth), side('whole', TIMES * tenth)]));
    },
  };
}

/** How many seconds the work took. Throws as soon as it passes a cap. */
async function capped({ pid }, work) {
  const running = timed(work);
  for (let waited = 0; waited < CAP.seconds; waited++) {
    const seconds = await Promise.race([running, sleep(1000)]);
    if (peakMiB(pid) > CAP.MiB) throw new Error(`The worker passed its cap of ${CAP.MiB} MiB`);
    if (seconds !== undefined) return seconds;
  }
  throw new Error(`The work passed its cap of ${CAP.seconds} s`);
}

module.exports = { growthRow };
