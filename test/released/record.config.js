const { projects, testTimeout } = require('../../jest.config');

const { transform, globalSetup, globalTeardown } = projects.find(({ displayName }) => displayName === 'temporal');

module.exports = {
  rootDir: '../..',
  roots: ['<rootDir>/test/released'],
  testMatch: ['**/record.ts'],
  testTimeout,
  transform,
  globalSetup,
  globalTeardown,
};
