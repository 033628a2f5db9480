/* eslint-disable jest/no-export -- two test files run this suite */
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from './eventually';
import type { OpenStackApi } from './openstack-api';
import { endOf, quickRetry, type Rig, statusOf } from './rig';

/** A real or simulated OpenStack on which each change takes a moment. */
export interface Site {
  rig: Rig;
  cloud: string;
  api(): OpenStackApi;
  addServer(): Promise<string>;
  addVolume(): Promise<string>;
  /** Powered on, if it is `active`. */
  addHost(state: 'manageable' | 'available' | 'active'): Promise<string>;
  /** Whether the provider has accepted a write of Rackhand's to this resource. */
  wasWritten(id: string): boolean;
}

interface Scene {
  input: object;
  id: string;
  /** The resource's state at the provider, or undefined while it is changing. */
  state(): Promise<string | undefined>;
  /** That state once the operation has done its work. */
  goal: string;
}

/** The step at which a run was cancelled, and its resource's state before it began. */
interface Attempt {
  step: number;
  before: string;
}

export const image = { image: 'http://images.invalid/one.qcow2', imageChecksum: 'ab'.repeat(32) };
const PENDING = /cannot be recalled|got no answer/;

/** Cancels each operation at each of its steps in turn, and holds its summary against the provider's final state. */
export function describeCancellations(site: Site) {
  async function server(goal: string, input: object = {}, isOff = false): Promise<Scene> {
    const id = await site.addServer();
    const state = async () => {
      const found = await site.api().server(id);
      if (!found) return 'gone';
      // Nova shows DELETED for a moment before its 404.
      return found['OS-EXT-STS:task_state'] || found.status === 'DELETED' ? undefined : found.status;
    };
    if (isOff) {
      await site.api().call('nova', 'POST', `/servers/${id}/action`, { 'os-stop': null });
      await eventually(async () => (await state()) === 'SHUTOFF');
    }
    return { id, state, goal, input: { serverId: id, ...input } };
  }

  async function volume(holder?: string) {
    const id = await site.addVolume();
    const state = async () => {
      const found = await site.api().volume(id);
      if (!found) return 'gone';
      if (found.status === 'available') return 'free';
      return found.status === 'in-use' ? `on ${found.attachments[0].server_id}` : undefined;
    };
    if (holder) {
      const volumeAttachment = { volumeId: id };
      await site.api().call('nova', 'POST', `/servers/${holder}/os-volume_attachments`, { volumeAttachment });
      await eventually(async () => (await state()) === `on ${holder}`);
    }
    return { id, state, input: { volumeId: id } };
  }

  async function host(from: Parameters<Site['addHost']>[0], goal: string, input: object = {}): Promise<Scene> {
    const id = await site.addHost(from);
    const state = async () => {
      const node = await site.api().node(id);
      if (node.target_provision_state || node.target_power_state || node.reservation) return undefined;
      return node.provision_state === 'active' ? `active, ${node.power_state}` : node.provision_state;
    };
    return { id, state, goal, input: { hostId: id, ...input } };
  }

  async function volumeChange(isAttached: boolean): Promise<Scene> {
    const serverId = await site.addServer();
    const scene = await volume(isAttached ? serverId : undefined);
    return { ...scene, input: { ...scene.input, serverId }, goal: isAttached ? 'free' : `on ${serverId}` };
  }

  async function move(): Promise<Scene> {
    const [from, toServerId] = await Promise.all([site.addServer(), site.addServer()]);
    const scene = await volume(from);
    return { ...scene, input: { ...scene.input, toServerId }, goal: `on ${toServerId}` };
  }

  async function checkEnding(handle: WorkflowHandle, scene: Scene, mustSay: RegExp, { step, before }: Attempt) {
    const ending = await endOf(handle);
    const { summary = '', errorMessage } = await statusOf(handle);
    const after = await eventually(scene.state);
    const seen = { step, ending, summary, errorMessage, before, after };
    if (ending !== 'CANCELLED') {
      expect(seen).toMatchObject({ ending: 'COMPLETED', after: scene.goal });
      return ending;
    }
    if (after !== before || site.wasWritten(scene.id))
      expect(seen).toMatchObject({ summary: expect.stringMatching(mustSay) });
    for (const claim of claimsIn(summary, before, scene.goal))
      expect(seen).toMatchObject({ after: expect.stringMatching(claim) });
    return ending;
  }

  const start = /"(Start|Power on) |has been started/;
  // The last column is what the summary must say if the resource was changed.
  test.concurrent.each<[string, string, () => Promise<Scene>, RegExp]>([
    ['a move', 'moveVolume', move, /the volume is on server/],
    ['a hold', 'terminateServer', () => server('gone', { hold: '7d' }), /^Spared, and running again$/],
    ['a deployment', 'provisionHost', () => host('available', 'active, power on', image), /host|^Cancelled$/],
    ['a termination', 'terminateServer', () => server('gone'), /the deletion of server/],
    ['a reboot', 'setPower', () => server('ACTIVE', { power: 'reboot' }), /the reboot of server.*power was last read/],
    ['a stop', 'setPower', () => server('SHUTOFF', { power: 'off' }), /the stop of server.*power was last read/],
    ['a start', 'setPower', () => server('ACTIVE', { power: 'on' }, true), start],
    ['an attach', 'attachVolume', () => volumeChange(false), /"Attach volume|is attached to server/],
    ['a detach', 'detachVolume', () => volumeChange(true), /"Detach volume|is detached from server/],
    ["a volume's deletion", 'deleteVolume', async () => ({ ...(await volume()), goal: 'gone' }), /the deletion of vol/],
    [
      "a host's reboot",
      'setPower',
      () => host('active', 'active, power on', { power: 'reboot' }),
      /the reboot of host/,
    ],
    ['an inspection', 'inspectHost', () => host('manageable', 'manageable'), /host|^Cancelled$/],
    ['a teardown', 'deprovisionHost', () => host('active', 'available'), /the teardown of host/],
  ])(
    '%s that is cancelled at any step says what the provider then shows',
    async (_, workflow, arrange, mustSay) => {
      const endings = [];
      for (let step = 1, isLast = false; !isLast; step++) {
        const scene = await arrange();
        const before = await eventually(scene.state);
        const handle = await site.rig.start(workflow, { cloud: site.cloud, retry: quickRetry, ...scene.input });
        isLast = !(await reaches(handle, step));
        await handle.cancel().catch(() => undefined);
        // It winds up while the next step is tried. A failure is thrown below.
        const ending = checkEnding(handle, scene, mustSay, { step, before });
        ending.catch(() => undefined);
        endings.push(ending);
      }
      await Promise.allSettled(endings);
      expect(await Promise.all(endings)).toContain('CANCELLED');
    },
    600_000,
  );
}

/** Waits for the run to begin its `step`th activity. False if it ends, or comes to its hold, with fewer. */
async function reaches(handle: WorkflowHandle, step: number) {
  const answer = await eventually(async () => {
    const events = (await handle.fetchHistory()).events ?? [];
    if (events.filter((event) => event.activityTaskScheduledEventAttributes).length >= step) return 'begun';
    const last = events.at(-1);
    const holds = events.some(({ userMetadata }) =>
      Buffer.from(userMetadata?.summary?.data ?? []).includes('Hold server'),
    );
    return holds || last?.workflowExecutionCompletedEventAttributes || last?.workflowExecutionFailedEventAttributes;
  });
  return answer === 'begun';
}

/** What the final state must match, if the summary is true. */
function claimsIn(summary: string, before: string, goal: string): string[] {
  const holder = /is (?:attached to|on) server ([\w-]+)/.exec(summary)?.[1];
  if (holder) return [`^on ${holder}$`];
  if (summary === 'Cancelled') return [`^${before}$`];
  const claims: [boolean, string][] = [
    [/cannot be recalled|is done|is detached from|has been started/.test(summary), `^${goal}$`],
    [/running again/.test(summary), '^ACTIVE$'],
    [!PENDING.test(summary) && /last read as on/.test(summary), 'ACTIVE|power on'],
    [!PENDING.test(summary) && /last read as off/.test(summary), 'SHUTOFF|power off'],
  ];
  return claims.flatMap(([isMade, state]) => (isMade ? [state] : []));
}
