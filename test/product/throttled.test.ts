import { listEntries } from '../../src/cli/ls';
import { HOUR } from '../../src/contract/duration';
import { startTemporal } from '../../src/dev/temporal-server';
import { withClient } from '../../src/runtime/temporal-client';

test("several people can run ls at once under Temporal's default limit on listings", async () => {
  const extraArgs = ['--dynamic-config-value', 'frontend.namespaceRPS.visibility=10'];
  const temporal = await startTemporal({ cli: process.env.RACKHAND_TEST_CLI!, extraArgs });
  const target = { connection: { address: temporal.address }, namespace: 'default' };
  const ls = () => withClient(target, (client) => listEntries(client, { since: HOUR }));
  const listings = await Promise.allSettled(Array.from({ length: 10 }, ls));
  await temporal.stop();
  expect(listings).toEqual(Array(10).fill({ status: 'fulfilled', value: [] }));
});
