import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from './eventually';
import type { useTickets } from './fleet';
import { type Rig, statusOf } from './rig';

export type Half = 'before' | 'after';

/** A running host, and a hook for it whose halves each wait until they are let through. */
export interface StalledHook {
  hostId: string;
  hook: object;
  reached(half: Half, run: WorkflowHandle): Promise<unknown>;
  pass(half: Half, run: WorkflowHandle): unknown;
}

export const waitingFor = (run: WorkflowHandle, words: string) =>
  statusOf(run, ({ activity }) => activity?.includes(words));

export const addHost = (rig: Rig, name?: string) => rig.sandbox.openstack.ironic.addNode({ name, state: 'active' }).id;

export function stalledWebhook(rig: Rig, tickets: ReturnType<typeof useTickets>): StalledHook {
  const hostId = addHost(rig);
  const stalled = new Set(['before', 'after']);
  tickets.answer(hostId, ({ event }) => ({ status: stalled.has(event) ? 503 : 200 }));
  return {
    hostId,
    hook: { type: 'webhook', name: 'tickets' },
    reached: (half) => eventually(() => tickets.about(hostId).some(({ event }) => event === half)),
    pass: (half) => stalled.delete(half),
  };
}

/** `taskQueue` is that of `rig.startUserWorker`. */
export function stalledWorkflow(rig: Rig, taskQueue: string): StalledHook {
  const reached = (half: Half, run: WorkflowHandle) =>
    eventually(async () => {
      const { events } = await run.fetchHistory();
      const ids = events!.map((event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution);
      return ids.find((child) => child?.workflowId?.endsWith(`-${half}`))?.workflowId;
    });
  return {
    hostId: addHost(rig),
    hook: { type: 'workflow', taskQueue, before: 'awaitGo', after: 'awaitGo' },
    reached,
    pass: async (half, run) => rig.client.workflow.getHandle((await reached(half, run))!).signal('go'),
  };
}

export function stalledHypervisor(rig: Rig) {
  const { hypervisors, nova } = rig.sandbox.openstack;
  const host = `compute-${randomUUID().slice(0, 8)}`;
  const service = hypervisors.addService(host, { zone: host });
  const spare = hypervisors.addService(`spare-${host}`, { zone: host }).host;
  const guest = nova.addServer({ host });
  const migrate = guest.behaviour.hold('migrate');
  const stalled: StalledHook = {
    hostId: addHost(rig, host),
    hook: { type: 'hypervisor', cloud: 'sandbox-admin' },
    reached: (half, run) => (half === 'before' ? migrate.arrived : waitingFor(run, 'to report')),
    pass(half) {
      service.silentSince = half === 'before' ? Date.now() : undefined;
      migrate.release();
    },
  };
  return { ...stalled, service, guest, spare };
}
