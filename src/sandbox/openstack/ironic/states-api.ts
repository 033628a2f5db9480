import { z } from 'zod';
import { json, type Reply, type Request } from '../../core';
import { parseBody } from '../conventions';
import {
  forbidLessee,
  ironicError,
  nodeOf,
  requireUnlocked,
  requireUnprotected,
  requireVersion,
  versionOf,
  wrongState,
} from './access';
import type { Node } from './node';
import type { Nodes } from './nodes';
import { ABORTABLE_SINCE, VERBS, type Verb } from './states';
import { bootProblem, hasUnreadableImage, imageProblem, inspectProblem, powerProblem } from './validation';

const ALIASES = new Map([
  ['deploy', 'active'],
  ['undeploy', 'deleted'],
]);
const POWER_TARGETS = ['power on', 'power off', 'rebooting', 'soft power off', 'soft rebooting'];

const steps = z.array(z.looseObject({ interface: z.string(), step: z.string() })).min(1);
const provisionRequest = z.strictObject({
  target: z.string(),
  configdrive: z.unknown().optional(),
  clean_steps: steps.optional(),
  deploy_steps: steps.optional(),
  service_steps: steps.optional(),
  rescue_password: z.string().optional(),
  disable_ramdisk: z.boolean().optional(),
});
const configDrive = z
  .strictObject({
    user_data: z.unknown(),
    meta_data: z.looseObject({}),
    network_data: z.looseObject({}),
    vendor_data: z.looseObject({}),
  })
  .partial();
const powerRequest = z.strictObject({ target: z.string(), timeout: z.number().int().positive().optional() });
const maintenanceRequest = z.strictObject({ reason: z.string().nullish() }).optional();
type ProvisionRequest = z.infer<typeof provisionRequest>;

/** The calls that set the conductor to work, or ask it about the hardware. */
export class StatesApi {
  constructor(private readonly nodes: Nodes) {}

  provision(request: Request): Reply {
    const version = versionOf(request, this.nodes);
    const body = parseBody(provisionRequest, request.body, ironicError);
    const node = nodeOf(request, this.nodes);
    const { record } = node;
    const verb = verbOf(node, body.target, version);
    const deploys = verb === 'active' || verb === 'rebuild';
    if ((deploys || verb === 'clean') && record.maintenance) {
      throw ironicError(
        400,
        `The ${deploys ? 'provisioning' : 'cleaning'} operation can't be performed on node ${node.id} because it's in maintenance mode.`,
      );
    }
    requireUnlocked(node);
    const tooOld = verb === 'abort' && version < (ABORTABLE_SINCE[record.provision_state] ?? 0);
    if (tooOld || !VERBS[verb].from.includes(record.provision_state)) throw wrongState(node, body.target);
    checkArguments(body, version);
    if (verb === 'deleted' || verb === 'rebuild') requireUnprotected(node);
    if (verb === 'provide' && record.retired)
      throw ironicError(400, `The providing operation can't be performed on node ${node.id} because it is retired.`);
    if (deploys) checkDeployable(node);
    const problem = verb === 'inspect' ? (inspectProblem(record) ?? powerProblem(record)) : undefined;
    if (problem) throw ironicError(400, problem);

    if (body.configdrive !== undefined) record.instance_info.configdrive = body.configdrive;
    this.nodes.conductor.provision(
      node,
      verb,
      body.clean_steps?.some(({ step }) => step.startsWith('erase_devices')),
    );
    return json(202, undefined, { location: `${request.origin}/v1/nodes/${node.id}/states` });
  }

  power(request: Request): Reply {
    const { target, timeout } = parseBody(powerRequest, request.body, ironicError);
    const node = nodeOf(request, this.nodes);
    if (target.startsWith('soft') || timeout !== undefined) requireVersion(versionOf(request, this.nodes), 27);
    if (!POWER_TARGETS.includes(target) || ['cleaning', 'clean wait'].includes(node.record.provision_state)) {
      throw wrongState(node, target);
    }
    if (target.endsWith('off') && node.record.disable_power_off) {
      throw ironicError(409, `Failed to set node power state to ${target}.`);
    }
    requireDriver(node);
    if (target.startsWith('soft') && node.machine.shutdown === 'unsupported') {
      throw ironicError(400, `The driver ${node.record.driver} does not support the power state, ${target}`);
    }
    this.nodes.conductor.changePower(node, target);
    return json(202);
  }

  maintenance(request: Request, maintenance: boolean): Reply {
    const reason = parseBody(maintenanceRequest, request.body, ironicError)?.reason ?? null;
    const node = nodeOf(request, this.nodes);
    requireUnlocked(node);
    this.nodes.conductor.setMaintenance(node, maintenance, reason, 'api');
    return json(202);
  }

  /** Never logs in to the BMC. */
  validate(request: Request): Reply {
    const node = nodeOf(request, this.nodes);
    const verdict = (reason: string | undefined): object => ({ result: reason === undefined, reason });
    return json(200, {
      power: verdict(powerProblem(node.record)),
      management: verdict(powerProblem(node.record)),
      boot: verdict(bootProblem(node)),
      deploy: verdict(imageProblem(node.record)),
      inspect: verdict(inspectProblem(node.record)),
    });
  }

  bootDevice(request: Request): Reply {
    const node = nodeOf(request, this.nodes);
    forbidLessee(request, node, 'get_boot_device');
    requireDriver(node);
    const problem = this.nodes.conductor.contactBmc(node);
    if (problem) throw ironicError(500, problem);
    return json(200, { boot_device: node.machine.image ? 'disk' : 'pxe', persistent: true });
  }

  inventory(request: Request): Reply {
    if (versionOf(request, this.nodes) < 81) throw ironicError(404, 'Resource could not be found.');
    const { id, inventory } = nodeOf(request, this.nodes);
    if (!inventory) throw ironicError(404, `Node inventory ${id} could not be found.`);
    return json(200, { inventory, plugin_data: {} });
  }
}

function verbOf(node: Node, target: string, version: number): Verb {
  if (ALIASES.has(target)) requireVersion(version, 73);
  const name = ALIASES.get(target) ?? target;
  if (!Object.hasOwn(VERBS, name)) throw wrongState(node, target);
  requireVersion(version, VERBS[name as Verb].since);
  return name as Verb;
}

function requireDriver(node: Node): void {
  requireUnlocked(node);
  const problem = powerProblem(node.record);
  if (problem) throw ironicError(400, problem);
}

function checkArguments(
  { target, configdrive, clean_steps: cleanSteps, rescue_password: password }: ProvisionRequest,
  version: number,
): void {
  if (target === 'clean' && !cleanSteps)
    throw ironicError(400, '"clean_steps" is required when setting target provision state to clean');
  if (target !== 'clean' && cleanSteps)
    throw ironicError(400, '"clean_steps" is only valid when setting target provision state to clean');
  if (target === 'rescue' && !password)
    throw ironicError(400, 'A non-empty "rescue_password" is required when setting target provision state to rescue');
  if (configdrive === undefined) return;
  if (target !== 'active' && !(target === 'rebuild' && version >= 35)) {
    throw ironicError(400, 'Adding a config drive is only supported when setting provision state to active, rebuild');
  }
  if (typeof configdrive === 'string') return;
  const parsed = configDrive.safeParse(configdrive);
  if (!parsed.success)
    throw ironicError(
      400,
      `Invalid configdrive format: ${JSON.stringify(configdrive)} is not valid under any of the given schemas`,
    );
  const since = parsed.data.vendor_data ? 59 : 56;
  if (version < since)
    throw ironicError(
      400,
      `Providing this JSON object for configdrive is only supported starting with API version 1.${since}`,
    );
}

function checkDeployable(node: Node): void {
  if (hasUnreadableImage(node.record))
    throw ironicError(500, 'An unknown exception occurred while looking up the image.');
  const problem = powerProblem(node.record) ?? imageProblem(node.record) ?? bootProblem(node);
  if (problem) throw ironicError(400, `Failed to validate deploy or power info for node ${node.id}: ${problem}`);
}
