const { projects, testTimeout } = require('../../jest.config');

const { transform, globalSetup, globalTeardown } = projects.find(({ displayName }) => displayName === 'temporal');

module.exports = {
  // The name that `test/lab/kubernetes/run` selects, which starts the lab for the recordings.
  displayName: 'kubernetes',
  rootDir: '../..',
  roots: ['<rootDir>/test/released/record'],
  testMatch: ['**/*.ts', '!**/recorder.ts', '!**/hook-stories.ts'],
  maxWorkers: 1,
  maxConcurrency: 10,
  testTimeout,
  transform,
  globalSetup,
  globalTeardown,
};
