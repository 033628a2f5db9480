const transform = { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] };
const onTemporal = {
  transform,
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
};
const roots = (...folders) => folders.map((folder) => `<rootDir>/test/${folder}`);
// These start many processes, or wait out real time limits. `npm test` leaves them to `npm run test:slow`.
const slow = [
  '/test/product/.*\\.test\\.ts$',
  '/(power-window|stale-clock|cancelled-anywhere|worker-loss|manage)\\.test\\.ts$',
];

/** @type {import('jest').Config} */
module.exports = {
  testTimeout: 120_000,
  maxWorkers: 2,
  maxConcurrency: 8,
  projects: [
    { displayName: 'unit', transform, roots: roots('unit', 'config', 'providers', 'sandbox') },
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
