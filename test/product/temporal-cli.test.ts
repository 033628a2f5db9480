import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { inputs } from '../../src/operations/schemas';
import { eventually } from '../support/eventually';
import { endOf, withRig } from '../support/rig';
import { createNamespaceWithSearchAttributes } from './support/namespace';
import * as messages from '../../src/contract/messages';

const page = readFileSync(join(__dirname, '../../docs/temporal-cli.md'), 'utf8');
const blocks = [...page.matchAll(/^```sh\n([^]*?)^```/gm)].map(([, commands]) => commands);

test('the page has a command for every workflow, query, signal and update', () => {
  const named = (flag: string) => new Set(blocks.join('').match(new RegExp(`(?<=--${flag} )\\w+`, 'g')));
  expect(named('type')).toEqual(new Set([...Object.keys(inputs), 'freeze', 'thaw']));
  expect(named('name')).toEqual(new Set(Object.values(messages).flatMap((each) => ('name' in each ? each.name : []))));
});

test('the commands on the page work as they are written', async () => {
  const namespace = `docs-${randomUUID()}`;
  await createNamespaceWithSearchAttributes(namespace);
  const files = {
    'secrets/bmc/rack-1': '{"username": "admin", "password": "sandbox-bmc-password"}',
    'rackhand.yaml': 'commands: { upgrade: { exec: [/bin/true] } }',
  };
  await withRig({ namespace, files, env: { TEMPORAL_TASK_QUEUE: 'rackhand' } }, async (rig) => {
    const { nova, cinder } = rig.sandbox.openstack;
    const env = {
      PATH: `${dirname(process.env.RACKHAND_TEST_CLI!)}:${process.env.PATH}`,
      HOME: rig.folder,
      TEMPORAL_ADDRESS: process.env.RACKHAND_TEST_TEMPORAL,
      TEMPORAL_NAMESPACE: namespace,
      CLOUD: 'sandbox',
      SERVER: nova.addServer().id,
      OTHER_SERVER: nova.addServer().id,
      VOLUME: cinder.addVolume().id,
      BMC_1: 'https://bmc-1.invalid',
      BMC_2: 'https://bmc-2.invalid',
      IMAGE: 'http://images.invalid/a.qcow2',
      CHECKSUM: 'ab'.repeat(32),
    };
    const { workflow, schedule } = rig.client;
    let output = '';
    for (const block of blocks) {
      const { stdout } = await promisify(execFile)('sh', ['-euc', block], { env, timeout: 120_000 }).catch((error) => {
        throw new Error(`${error.message}\n${error.stdout}`);
      });
      output += stdout;
      if (!block.includes('schedule trigger')) continue;
      const fired = await eventually(
        async () => (await schedule.getHandle('r1-u1-nightly').describe()).info.recentActions[0],
      );
      output += JSON.stringify(await workflow.getHandle(fired.action.workflow.workflowId).result());
    }

    const results = [...output.matchAll(/^ *Result +(\{.*)$/gm)].map(([, json]) => JSON.parse(json));
    expect(results.map(({ outcome }) => outcome)).toEqual([
      ...['attached', 'moved', 'detached', 'deleted', 'changed', 'maintained', 'planned', 'deleted'],
      ...['registered', 'inspected', 'provisioned', 'deprovisioned', 'rejected', 'completed', 'frozen', 'thawed'],
    ]);
    expect(output).toMatch(/"powerWindowOpen"[^]*power:on[^]*"phase"[^]*retire-[^]*"outcome":"unchanged"/);
    expect(nova.find(env.SERVER)).toBeUndefined();
    expect(await endOf(workflow.getHandle('manage-r1-u2'))).toBe('CANCELLED');
  });
}, 240_000);
