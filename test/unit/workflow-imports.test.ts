// Every worker evaluates the workflows' modules in its sandbox, where neither of these belongs.
jest.mock('zod', () => {
  throw new Error('zod was loaded');
});
jest.mock('../../src/providers/errors', () => {
  throw new Error('a provider was loaded');
});

test('loading the workflows, with every hook, loads neither zod nor a provider', async () => {
  const { findStories } = await import('../../src/build/stories');
  expect(findStories().map(({ name }) => name)).toContain('terminateServer');
  expect(await import('../../src/workflows')).toHaveProperty('runFleet');
});
