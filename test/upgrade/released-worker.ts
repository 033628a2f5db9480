import type { Rig } from '../support/rig';
import { startWorkerProcess } from '../support/worker-process';

/** Starts a worker of release 0.1.0 on the rig's task queue. The rig stops it with its own. */
export async function startReleasedWorker(rig: Rig, env: Record<string, string> = {}) {
  const worker = await startWorkerProcess(process.env.RACKHAND_TEST_RELEASED_DIST!, { ...rig.env, ...env }, rig.folder);
  rig.workers.push(worker);
  return worker;
}
