import { SECOND } from '../../../contract/duration';
import type { Action } from '../../../contract/effects';
import { SHUTDOWN_MS } from '../../../model/goals';
import type { Call, PerformableStep, Receipt } from '../../cloud';
import { AttemptFailure, unlessRefused } from '../../errors';
import { noEffects, step } from '../../next';
import type { IronicApi } from './api';
import { addCleaningNote, removeCleaningNote } from './cleaning-note';
import { errorOf, isNodeNotFound, reasonOf } from './errors';
import { REMOVAL_REASON } from './maintenance';
import { nameOf, type Node } from './node';
import type { Operation } from './patch';
import { clearInstance } from './tenancy';

/** Ironic tries a silent BMC several times before it answers. */
const PROBE_TIMEOUT_MS = 60 * SECOND;

/** Steps that are one provision verb. Each use of a verb has its own name, since a name is taken once in an attempt. */
const transitions = {
  verify: ['manage', 'Verify the BMC of host %'],
  withdraw: ['manage', 'Take host % out of the pool'],
  'leave-failed-inspection': ['manage', 'Take host % out of its failed inspection'],
  'leave-failed-clean': ['manage', 'Take host % out of its failed cleaning'],
  'leave-failed-adoption': ['manage', 'Take host % out of its failed adoption'],
  adopt: ['adopt', 'Adopt host % as it runs'],
  inspect: ['inspect', 'Inspect host %'],
  provide: ['provide', 'Clean host % and make it available'],
  erase: ['clean', 'Erase the disks of host %'],
  deploy: ['active', 'Deploy the image on host %'],
  undeploy: ['deleted', 'Tear down host %'],
  'cancel-work': ['deleted', 'Interrupt the work on host % and tear it down'],
  abort: ['abort', 'Abort the work on host %'],
  unhold: ['unhold', 'Release the hold on host %, so that its work can end'],
} as const;

export type Transition = keyof typeof transitions;

/** What a verb does wherever it is used. The goal states it for `provide` and `abort`, where it depends on the host. */
const transitionEffects: Partial<Record<Transition, Action[]>> = {
  undeploy: ['stop', 'wipe'],
  'cancel-work': ['stop', 'wipe'],
  unhold: ['stop'],
  erase: ['wipe'],
};

/** They lead to `manageable` with the last tenant's data still on the disks. */
export const LEAVES_UNCLEANED: Transition[] = ['leave-failed-clean', 'leave-failed-adoption'];

const powerActions = {
  'power-on': ['power on', 'Power on host %'],
  'shut-down': ['soft power off', 'Ask host % to shut down'],
  'power-off': ['power off', 'Power off host %'],
  'soft-reboot': ['soft rebooting', 'Ask host % to reboot'],
  reboot: ['rebooting', 'Reboot host %'],
} as const;

export type PowerAction = keyof typeof powerActions;

/** The writes that can be proposed for one node. */
export class Steps {
  private readonly host: string;

  constructor(
    private readonly api: IronicApi,
    private readonly node: Node,
  ) {
    this.host = nameOf(node);
  }

  transition(
    name: Transition,
    { parameters, does = transitionEffects[name] ?? noEffects }: { parameters?: object; does?: readonly Action[] } = {},
  ): PerformableStep {
    const [target, summary] = transitions[name];
    const notes = LEAVES_UNCLEANED.includes(name)
      ? addCleaningNote(this.node)
      : name === 'withdraw'
        ? removeCleaningNote(this.node)
        : [];
    const perform = async (call: Call): Promise<Receipt> => {
      if (notes.length > 0) await this.sendPatch(notes, call);
      return this.put(['states', 'provision'], { target, ...parameters }, call);
    };
    return step(name, summary.split('%').join(this.host), does, perform);
  }

  power(name: PowerAction, does: readonly Action[]): PerformableStep {
    const [target, summary] = powerActions[name];
    return step(name, summary.split('%').join(this.host), does, (call) => this.sendPower(target, call));
  }

  powerOffChildren(children: Node[]): PerformableStep {
    return step('power-off-children', `Power off the children of host ${this.host}`, ['stop'], async (call) => {
      let receipt: Receipt = {};
      for (const child of children) receipt = await new Steps(this.api, child).sendPower('power off', call);
      return receipt;
    });
  }

  patch(name: string, summary: string, operations: Operation[]): PerformableStep {
    return step(name, summary, noEffects, (call) => this.sendPatch(operations, call));
  }

  clearInstance(does: readonly Action[]): PerformableStep {
    return step('clear-claim', `Remove the instance from the record of host ${this.host}`, does, (call) =>
      this.sendPatch(clearInstance(this.node), call),
    );
  }

  markClean(): PerformableStep {
    return this.patch('mark-clean', `Note that host ${this.host} is clean again`, removeCleaningNote(this.node));
  }

  createPort(address: string): PerformableStep {
    const json = { node_uuid: this.node.uuid, address };
    return step('create-port', `Add boot interface ${address} to host ${this.host}`, noEffects, (call) =>
      this.api.write({ method: 'POST', path: ['ports'], json }, call),
    );
  }

  clearMaintenance(): PerformableStep {
    return step('clear-maintenance', `Take host ${this.host} out of maintenance`, noEffects, (call) =>
      this.api.write({ method: 'DELETE', path: this.path('maintenance') }, call),
    );
  }

  setMaintenance(): PerformableStep {
    const summary = `Put host ${this.host} in maintenance, so that it can be deleted`;
    return step('set-maintenance', summary, noEffects, (call) =>
      this.put(['maintenance'], { reason: REMOVAL_REASON }, call),
    );
  }

  /** Reading the boot device logs in to the BMC in any state, and changes nothing. `onSuccess` is then applied. */
  probeBmc(onSuccess: Operation[] = []): PerformableStep {
    return step('probe-bmc', `Check that the BMC of host ${this.host} answers`, noEffects, async (call) => {
      const path = this.path('management', 'boot_device');
      const reply = await this.api.service.send({ method: 'GET', path, timeoutMs: PROBE_TIMEOUT_MS }, call);
      const reason = reply.ok ? undefined : reasonOf(reply);
      if (reply.status === 500 && reason)
        throw new AttemptFailure('OperationFailed', reply.describe(reason), reply.requestId);
      const cannotBeAsked = reply.status === 400 && /does not support/i.test(reason ?? '');
      if (!reply.ok && !cannotBeAsked) throw errorOf(reply);
      return onSuccess.length > 0 ? this.sendPatch(onSuccess, call) : { requestId: reply.requestId };
    });
  }

  delete(): PerformableStep {
    return step('delete', `Delete the record of host ${this.host}`, ['delete'], async (call) => {
      const reply = await this.api.service.send({ method: 'DELETE', path: this.path() }, call);
      if (reply.ok || isNodeNotFound(reply, this.node.uuid)) return { requestId: reply.requestId };
      const reason = reasonOf(reply);
      if (reply.status !== 409 || !reason?.includes('in provision state "available"')) throw errorOf(reply);
      // Only this refusal shows that the site forbids deleting available nodes. The retry finds the node manageable.
      await this.transition('withdraw').perform(call);
      throw reply.busy(reason);
    });
  }

  private async sendPower(target: string, call: Call): Promise<Receipt> {
    const hard = target.replace('soft ', '');
    if (target === hard) return this.put(['states', 'power'], { target }, call);
    const asking = this.put(['states', 'power'], { target, timeout: SHUTDOWN_MS / SECOND }, call);
    // Only this refusal shows that the node's driver has no way to ask the system.
    return (await unlessRefused(asking, 'Unsupported')) ?? this.sendPower(hard, call);
  }

  private sendPatch(json: Operation[], call: Call): Promise<Receipt> {
    // The old driver's interfaces would not fit a new one.
    const query = json.some(({ path }) => path === '/driver') ? { reset_interfaces: true } : undefined;
    return this.api.write({ method: 'PATCH', path: this.path(), query, json }, call);
  }

  private put(below: string[], json: unknown, call: Call): Promise<Receipt> {
    return this.api.write({ method: 'PUT', path: this.path(...below), json }, call);
  }

  private path(...below: string[]): string[] {
    return ['nodes', this.node.uuid, ...below];
  }
}
