const { mkdirSync, mkdtempSync, symlinkSync } = require('node:fs');
const { join } = require('node:path');
const { buildIn } = require('./private-build');

const root = join(__dirname, '..', '..');

/** Builds the product once, and starts one Temporal server. */
module.exports = async () => {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache', 'test-build-'));
  const dist = buildIn(folder);
  symlinkSync(join(root, 'examples'), join(folder, 'examples'));

  const { findTemporal } = require(join(dist, 'dev', 'find-temporal.js'));
  const { startTemporal } = require(join(dist, 'dev', 'temporal-server.js'));
  const cli = await findTemporal({ cacheDir: join(root, '.rackhand', 'cache'), say: console.log });
  const temporal = await startTemporal({ cli, uiPort: 0 });
  globalThis.rackhandTestRun = { folder, temporal };
  Object.assign(process.env, {
    RACKHAND_TEST_DIST: dist,
    RACKHAND_TEST_CLI: cli,
    RACKHAND_TEST_TEMPORAL: temporal.address,
    RACKHAND_TEST_UI: temporal.uiUrl,
  });
};
