// `npm run record-histories` stores this version's histories, which every later version must replay.
import { mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { version } from '../../../package.json';
import { registerAttributes } from '../../../src/runtime/search-attributes';
import { eventually } from '../../support/eventually';
import { endOf, quickRetry, type Rig, statusOf, useRig } from '../../support/rig';

const folder = join(__dirname, '..', version, 'histories');
const BMC_PASSWORD = 'sandbox-bmc-password';
/** The secret, the worker's identity, a rig's folder and the checkout. */
const PRIVATE = [BMC_PASSWORD, `@${hostname()}`, 'rackhand-test-', join(__dirname, '../../../')];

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

/** Waits until the workflow exists and has done its first task, so that its history has something to replay. */
export async function begun(handle: WorkflowHandle) {
  await eventually(async () =>
    (await handle.fetchHistory()).events?.some((event) => event.workflowTaskCompletedEventAttributes),
  );
  return handle;
}

export async function startedChild(rig: Rig, parent: WorkflowHandle, type: string) {
  const child = await eventually(async () =>
    (await parent.describe()).raw.pendingChildren?.find(
      ({ runId, workflowTypeName }) => runId && workflowTypeName === type,
    ),
  );
  return begun(rig.client.workflow.getHandle(child!.workflowId!, child!.runId!));
}

/** `files` is read when the worker starts, so it may be that of `useTickets`. */
export function useRecordingRig(files: Record<string, string> = {}) {
  const rig = useRig({
    workers: 0,
    files: {
      'secrets/bmc/rack': `username: admin\npassword: ${BMC_PASSWORD}\n`,
      'rackhand.yaml': 'protected: [db-primary]',
    },
  });
  beforeAll(async () => {
    for (const [path, text] of Object.entries(files)) rig.writeFile(path, text);
    // So that the histories hold the upserts.
    await registerAttributes(rig.client);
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
  const decoded = anonymous.replace(/"data":"([^"]*)"/g, (_, data: string) => Buffer.from(data, 'base64').toString());
  expect(PRIVATE.filter((part) => decoded.includes(part))).toEqual([]);
  writeFileSync(join(folder, `${name}.json`), `${anonymous}\n`, { flag: 'wx' });
}

export async function expectEnd(name: string, handle: WorkflowHandle, status = 'COMPLETED') {
  expect(await endOf(handle)).toBe(status);
  await save(`${name}.${status.toLowerCase()}`, handle);
}
