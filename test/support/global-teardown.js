const { rmSync } = require('node:fs');

module.exports = async () => {
  const { folder, temporal } = globalThis.rackhandTestRun;
  await temporal.stop('SIGKILL');
  rmSync(folder, { recursive: true, force: true });
};
