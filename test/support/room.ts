import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import type { ServerSpec } from '../../src/sandbox/openstack';
import { novaOf } from './nova-rig';
import { type Rig, statusOf } from './rig';

/** For rackhand.yaml: the policy `team-N` lets one server with the tag `team=N` be out at a time. */
export function teamPolicies(count: number) {
  const policy = (team: number) => ({ select: { cloud: 'sandbox', kind: 'server', tags: [`team=${team}`] } });
  return Object.fromEntries(Array.from({ length: count }, (_, team) => [`team-${team}`, policy(team)]));
}

export const waitingBehind = (run: WorkflowHandle, id: string) =>
  statusOf(run, ({ phase, blockedBy }) => phase === 'waiting-for-room' && blockedBy?.some((each) => each.id === id));

export const outcomeOf = async (run: WorkflowHandle) => (await run.result()).outcome;

/** Short ways to put a rig's servers under `teamPolicies`. */
export function roomOf(rig: Rig) {
  const { addServer, writesTo } = novaOf(rig);
  let teams = 0;

  function addMachine(spec: ServerSpec = {}) {
    const name = `m${randomUUID().slice(0, 8)}`;
    const { server, serverId: id, input } = addServer({ name, ...spec });
    const start = (workflow: string, more: object = {}) => rig.start(workflow, { ...input, ...more });
    const reboot = (more: object = {}) => start('setPower', { power: 'reboot', ...more });
    return {
      ...{ id, name, server, input, start, reboot },
      writes: () => writesTo(id),
      set: (status: 'ERROR' | 'ACTIVE') => rig.sandbox.openstack.nova.update(id, { status }),
      /** Starts a reboot that does not end until `release`. */
      async takeOut(more: object = {}) {
        const boot = server.behaviour.hold('reboot');
        const run = await reboot(more);
        await boot.arrived;
        return { run, release: () => boot.release() };
      },
    };
  }

  return {
    addMachine,
    /** Returns the way to add a server under a policy that no other test uses. */
    newTeam() {
      const metadata = { team: String(teams++) };
      return Object.assign((spec?: ServerSpec) => addMachine({ metadata, ...spec }), {
        policy: `team-${metadata.team}`,
      });
    },

    /** The most of these servers that Nova has ever had at a task at once. */
    mostOut(ids: string[]) {
      const out = new Set<string>();
      const tasks = ids
        .flatMap((id) => rig.sandbox.journal.changes(id, 'task'))
        .sort((a, b) => a.sequence - b.sequence);
      return Math.max(
        0,
        ...tasks.map(({ resource, to }) => (to ? out.add(resource) : (out.delete(resource), out)).size),
      );
    },

    async reset({ workflowId }: WorkflowHandle) {
      const handle = rig.client.workflow.getHandle(workflowId);
      const [{ events }, { runId }] = [await handle.fetchHistory(), await handle.describe()];
      await rig.client.workflowService.resetWorkflowExecution({
        namespace: rig.client.options.namespace,
        workflowExecution: { workflowId, runId },
        workflowTaskFinishEventId: events!.findLast((event) => event.workflowTaskCompletedEventAttributes)!.eventId,
        reason: 'test',
        requestId: randomUUID(),
      });
      return handle;
    },
  };
}
