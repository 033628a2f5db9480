// Small fixed stories, played with no random fault. Each makes one safeguard's absence show every time.
import type { Sandbox } from '../../../src/sandbox';
import { FAILING } from '../guests';
import type { Random } from '../random';
import { PROTECTED_PREFIX } from '../stage';
import { addMachine } from './hosts';
import { addCinderVolume, addNovaServer, addScalewayServer, addScalewayVolume } from './servers';
import { addSite, type Layout } from './sites';
import type { Request, Story, Teller } from './story';

/** Long enough for a second run to get to its write, on a loaded machine too. */
const OVERLAP_MS = 4000;

const reboot = { workflow: 'setPower', input: { power: 'reboot' } };
const maintain = (command: string) => ({ workflow: 'maintainMachine', input: { run: [command] } });

function onServer(sandbox: Sandbox, random: Random, requests: Request[], name?: string): Story {
  const spec = { status: 'ACTIVE', name, reclaimMs: 0, delay: { attach: OVERLAP_MS / 2 } };
  const { server, story } = addNovaServer(sandbox, random, spec);
  const target = { cloud: story.cloud, serverId: server.id };
  return { ...story, requests: requests.map((request) => ({ ...request, input: { ...target, ...request.input } })) };
}

function slowReboots({ openstack }: Sandbox, { ids }: Story) {
  for (const id of ids) openstack.nova.server(id).behaviour.delay('reboot', OVERLAP_MS);
}

const alone =
  (request: Request, name?: string): Teller =>
  (sandbox, random) =>
    onServer(sandbox, random, [request], name);

const onEach =
  (layout: Layout, request: Request): Teller =>
  (sandbox, random) => {
    const { story, on } = addSite(sandbox, random, layout);
    if (layout.size > 1) slowReboots(sandbox, story);
    return { ...story, requests: story.ids.map((id) => on(id, request)) };
  };

export const provocations = {
  lock(sandbox, random) {
    const attach = () => ({ workflow: 'attachVolume', input: { volumeId: addCinderVolume(sandbox, random) } });
    return onServer(sandbox, random, [attach(), attach(), attach()]);
  },
  look(sandbox, random) {
    const story = onServer(sandbox, random, [{ workflow: 'setPower', input: { power: 'off' } }]);
    sandbox.faults.inject({ resource: story.ids[0], write: true }, { kind: 'status', status: 503 });
    return story;
  },
  tenancy(sandbox, random) {
    const { machine, story } = addMachine(sandbox, random, 'Deployed');
    machine.rival = { deploy: true };
    const input = { cloud: story.cloud, hostId: machine.id, retry: { maximumAttempts: 1 } };
    const teardown = { workflow: 'deprovisionHost', input };
    return { ...story, requests: [teardown, teardown] };
  },
  power(sandbox, random) {
    const { id: serverId } = addScalewayServer(sandbox, random, true);
    const volumeId = addScalewayVolume(sandbox, random, 'l_ssd', serverId);
    const input = { cloud: 'scaleway', serverId, volumeId, allowDowntime: true };
    return { cloud: 'scaleway', ids: [serverId], requests: [{ workflow: 'detachVolume', input }] };
  },
  consent: alone({ workflow: 'terminateServer', input: { approvedEffects: [] } }),
  refusal: alone({ workflow: 'terminateServer', input: { dryRun: true } }, `${PROTECTED_PREFIX}db`),
  repeat: alone({ ...reboot, mishap: { kind: 'reset', after: 'end', delayMs: 0, share: 0 } }),
  report: alone({ workflow: 'terminateServer', input: {} }),
  pace(sandbox, random) {
    const { story, fleet } = addSite(sandbox, random, { size: 2 });
    slowReboots(sandbox, story);
    return { ...story, requests: [fleet(reboot, { concurrency: 1 })] };
  },
  after: alone({ ...reboot, input: { ...reboot.input, hooks: [{ type: 'webhook', name: 'outer' }] } }),
  job(sandbox, random) {
    const { story, fleet } = addSite(sandbox, random, { size: 1 });
    return { ...story, requests: [fleet(reboot, { requireApproval: true })] };
  },
  window(sandbox, random) {
    const { story, fleet } = addSite(sandbox, random, { size: 1 });
    return { ...story, requests: [{ ...fleet(reboot, {}), window: 'closed' }] };
  },
  drain: onEach({ size: 1, hooks: ['kubernetes'] }, reboot),
  health: onEach({ size: 1, hooks: ['kubernetes'] }, maintain(FAILING)),
  room: onEach({ size: 2, policy: { maxUnavailable: 1 } }, reboot),
  census(sandbox, random) {
    const { story, machines, on } = addSite(sandbox, random, { size: 2, policy: { maxUnavailable: 1 } });
    const mend = machines[0]!.breakdowns[0]!();
    return { ...story, requests: [{ ...on(story.ids[1]!, reboot), onWait: mend }] };
  },
  attention: onEach({ size: 1, hooks: ['kubernetes'] }, { workflow: 'setPower', input: { power: 'off' } }),
  freeze(sandbox, random) {
    const device = sandbox.equinixMetal.addDevice({ id: random.uuid() });
    const input = { cloud: 'equinix-metal', hostId: device.id };
    return { cloud: input.cloud, ids: [device.id], isFrozen: true, requests: [{ workflow: 'deprovisionHost', input }] };
  },
  once: onEach({ size: 1 }, maintain('upgrade')),
  silence: onEach({ size: 1, hooks: ['alertmanager'] }, reboot),
} satisfies Record<string, Teller>;

export type Provocation = keyof typeof provocations;
