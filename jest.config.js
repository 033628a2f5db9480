const common = {
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  // Looking up a global is slow in jest's sandbox. Date is not here, because fake timers replace it.
  sandboxInjectedGlobals: 'Array Error JSON Map Math Number Object Promise Set String Symbol'.split(' '),
};
const onTemporal = {
  ...common,
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
};
const roots = (...folders) => folders.map((folder) => `<rootDir>/test/${folder}`);
// These start many processes, or wait out real time limits. `npm test` leaves them to `npm run test:slow`.
const slow = [
  '/test/product/.*\\.test\\.ts$',
  '/(power-window|stale-clock|cancelled-anywhere|worker-loss|manage)\\.test\\.ts$',
  '/(lock|ledger|ledger-races|out-until-healthy|maintain-machine|rate-limit|room-ledger)\\.test\\.ts$',
];

/** @type {import('jest').Config} */
module.exports = {
  testTimeout: 120_000,
  maxWorkers: 2,
  maxConcurrency: 8,
  projects: [
    { displayName: 'unit', ...common, roots: roots('unit', 'config', 'providers', 'sandbox') },
    { displayName: 'temporal', ...onTemporal, roots: roots('workflows', 'released'), testPathIgnorePatterns: slow },
    { displayName: 'slow', ...onTemporal, roots: roots('workflows', 'product'), testRegex: slow },
    {
      displayName: 'upgrade',
      ...onTemporal,
      globalSetup: '<rootDir>/test/upgrade/global-setup.js',
      roots: roots('upgrade'),
    },
    {
      displayName: 'lab',
      ...onTemporal,
      roots: roots('lab'),
      testPathIgnorePatterns: ['/test/lab/(kubernetes|maintenance)/'],
    },
    { displayName: 'kubernetes', ...onTemporal, roots: roots('lab/kubernetes') },
    { displayName: 'maintenance', ...onTemporal, roots: roots('lab/maintenance') },
  ],
};
