// `npm run record-histories` stores this version's histories, which every later version must replay.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { version } from '../../../package.json';
import { endOf, quickRetry, statusOf, useRig } from '../../support/rig';

const folder = join(__dirname, '..', version, 'histories');

export const openstack = {
  cloud: 'sandbox',
  retry: quickRetry,
  reason: 'Recorded for replay',
  requestedBy: 'rackhand',
};
export const scaleway = { ...openstack, cloud: 'scaleway' };
export const maas = { ...openstack, cloud: 'maas' };
export const image = { image: 'http://images.invalid/os.qcow2', imageChecksum: 'a'.repeat(64) };
export const otherImage = { image: 'http://images.invalid/new.qcow2', imageChecksum: 'b'.repeat(64) };
export const hostNamed = (name: string) => ({
  name,
  bmc: { driver: 'redfish', address: `https://${name}.invalid`, credentialsSecret: 'rack' },
});

export const inPhase = (handle: WorkflowHandle, wanted: string) => statusOf(handle, ({ phase }) => phase === wanted);

export function useRecordingRig() {
  const rig = useRig({
    workers: 0,
    files: {
      'secrets/bmc/rack': 'username: admin\npassword: sandbox-bmc-password\n',
      'rackhand.yaml': 'protected: [db-primary]',
    },
  });
  beforeAll(async () => {
    // Keyword and KeywordList, so that the histories hold the upserts.
    const searchAttributes = { RackhandCloud: 2, RackhandResource: 7, RackhandPhase: 2, RackhandErrorType: 2 };
    await rig.client.connection.operatorService.addSearchAttributes({ namespace: 'default', searchAttributes });
    await rig.startWorker();
  });
  return rig;
}

/** Fails if the file exists, since a released history is never rewritten. */
export async function save(name: string, handle: WorkflowHandle) {
  // Stack traces and identities describe the recording machine, and play no part in replay.
  const history = JSON.parse(historyToJSON(await handle.fetchHistory()), (key, value) =>
    ['stackTrace', 'identity', 'binaryChecksum'].includes(key) ? undefined : value,
  );
  const text = JSON.stringify({ workflowId: handle.workflowId, history });
  mkdirSync(folder, { recursive: true });
  const anonymous = text.replace(/\d+@[\w.-]+-([0-9a-f]{32})/g, 'worker-$1');
  writeFileSync(join(folder, `${name}.json`), `${anonymous}\n`, { flag: 'wx' });
}

export async function expectEnd(name: string, handle: WorkflowHandle, status = 'COMPLETED') {
  expect(await endOf(handle)).toBe(status);
  await save(`${name}.${status.toLowerCase()}`, handle);
}
