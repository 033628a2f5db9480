import { randomUUID } from 'node:crypto';
import { eventually } from '../support/eventually';
import { novaOf } from '../support/nova-rig';
import { statusOf, useRig } from '../support/rig';
import { useCommands } from './support/command';
import { createNamespace } from './support/namespace';

const namespace = `freeze-command-${randomUUID()}`;
beforeAll(() => createNamespace(namespace));
const rig = useRig({ namespace, workers: 0 });
const commands = useCommands();
const rackhand = (...args: string[]) => commands.run({ cwd: rig.folder, env: rig.env }, ...args);
const said = (code: number, text: string | RegExp) => ({ code, stdout: expect.stringMatching(text) });

test('freeze and thaw need no terminal, and for the namespace no worker', async () => {
  expect(await rackhand('freeze', '--reason', 'Outage', '--cloud', 'sandbox')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Nothing is frozen'),
  });
  expect(await rackhand('freeze', '--reason', 'Outage', '--by', 'Ada', '--for', '2h')).toMatchObject(
    said(0, /^The namespace is frozen by Ada until .* UTC: Outage\./),
  );
  expect(await rackhand('ls')).toMatchObject(said(0, /frozen by Ada until .*\n.*rackhand thaw/));

  await rig.startWorker();
  const run = await rig.start('terminateServer', novaOf(rig).addServer().input);
  await statusOf(run, ({ phase }) => phase === 'frozen');
  expect(await rackhand('freeze', '--reason', 'Disks', '--cloud', 'sandbox')).toMatchObject(said(0, 'Cloud sandbox'));
  await eventually(async () => (await rackhand('ls')).stdout.includes('thaw --cloud sandbox'));
  expect(await rackhand('thaw')).toMatchObject(said(0, /^Thawed the namespace\.\nCloud sandbox is frozen/));
  expect(await rackhand('thaw')).toMatchObject(said(1, 'thaw --cloud sandbox'));
  expect(await rackhand('thaw', '--cloud', 'sandbox')).toMatchObject(said(0, /^Thawed cloud sandbox\.\n$/));
  expect(await run.result()).toMatchObject({ outcome: 'deleted' });
});
