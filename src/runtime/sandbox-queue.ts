import type { Client } from '@temporalio/client';
import { ConfigError } from '../config/errors';
import type { Environment } from '../config/environment';

// A simulated cloud and a real one can have the same name. On one queue, each worker would do the other's work.

const NAMESPACE_KEY = 'rackhandSandboxQueue';
const OWN_WORKER = 'RACKHAND_DEV_WORKER';

/** Notes in the namespace that the queue is the sandbox's. Returns the variables of the one worker that may poll it. */
export async function reserveForSandbox(
  { workflowService, options }: Client,
  queue: string,
): Promise<Record<string, string>> {
  await workflowService.updateNamespace({
    namespace: options.namespace,
    updateInfo: { data: { [NAMESPACE_KEY]: queue } },
  });
  return { [OWN_WORKER]: 'true' };
}

/** Throws `ConfigError` for any other worker. */
export function refuseSandboxQueue(namespaceData: Record<string, string>, queue: string, env: Environment): void {
  if (namespaceData[NAMESPACE_KEY] !== queue || env[OWN_WORKER]) return;
  throw new ConfigError(
    `Task queue "${queue}" on this Temporal belongs to "rackhand dev" and its simulated clouds. Use another Temporal, or another --task-queue.`,
  );
}
