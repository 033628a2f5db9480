const { projects, testTimeout } = require('../../jest.config');

const { transform, globalSetup, globalTeardown } = projects.find(({ displayName }) => displayName === 'temporal');

module.exports = {
  rootDir: '../..',
  roots: ['<rootDir>/test/released/record'],
  testMatch: ['**/*.ts', '!**/recorder.ts'],
  maxWorkers: 1,
  maxConcurrency: 10,
  testTimeout,
  transform,
  globalSetup,
  globalTeardown,
};
