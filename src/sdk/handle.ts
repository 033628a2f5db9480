import type { Client, WorkflowHandle } from '@temporalio/client';
import type { Attribution, FleetPlan } from '../contract/fleet';
import { type Desired, type SetDesiredInput, setDesiredInput } from '../contract/hosts';
import { setDesiredUpdate, type Status, statusQuery } from '../contract/messages';
import { parseWith } from '../contract/parse';
import type { Report } from '../contract/report';
import { queryRun } from '../model/query';
import type { WorkflowName } from '../operations/schemas';
import { cancelAs } from './cancel';
import { type Controls, type FleetControls, signalsOf } from './controls';
import { validAttribution, validDecision } from './decision';
import { outcomeOf, validated } from './error';
import { planOf } from './plan';
import { progressOf } from './progress';
import { reportOf } from './report';

interface Watching {
  /** Needs a running worker, also once the workflow has ended. */
  status(): Promise<Status>;
  /** The status as it changes, until the workflow ends or `signal` aborts. `result()` tells how it ended. */
  progress(options?: { signal?: AbortSignal }): AsyncIterable<Status>;
  /** The record of a fleet or an operation, so far. It is whole only if its `gaps` are empty. */
  report(): Promise<Report>;
}

interface Cancelling {
  /** The same, with who asks and why for the audit log. */
  cancel(who?: Attribution): Promise<void>;
}

interface HostControls {
  /** Changes the fields that are given, and returns the whole desired state without waiting for the host. */
  setDesired(change: SetDesiredInput): Promise<Desired>;
}

interface FleetReading {
  /** Waits until the fleet has planned. Throws its failure, or `NotFound`, if it ends without a plan. */
  plan(): Promise<FleetPlan>;
}

type Extras<Name extends WorkflowName> = [Name] extends ['runFleet']
  ? FleetControls & FleetReading
  : [Name] extends ['manageHost']
    ? HostControls
    : unknown;

/** A workflow that runs or has run. */
export type Handle<Name extends WorkflowName = WorkflowName> = Controls<Name> & Cancelling & Watching & Extras<Name>;

export function handleOf<Name extends WorkflowName>(client: Client, handle: WorkflowHandle): Handle<Name> {
  const { workflowId } = handle;
  const signals = signalsOf(handle);
  const everything: Controls<Name> & Cancelling & Watching & HostControls & FleetControls & FleetReading = {
    workflowId,
    result: () => outcomeOf(workflowId, handle.result()),
    status: () => queryRun(handle, statusQuery),
    progress: ({ signal } = {}) => progressOf(handle, signal),
    cancel: async (who?: Attribution) => (who ? cancelAs(handle, validAttribution(who)) : void (await handle.cancel())),
    report: () => reportOf(client, workflowId),
    ...signals,
    approve: async (decision) => signals.approve(decision && validDecision(decision)),
    reject: async (decision) => signals.reject(decision && validDecision(decision)),
    pause: async (who) => signals.pause(who && validAttribution(who)),
    resume: async (who) => signals.resume(who && validAttribution(who)),
    plan: () => planOf(handle),
    setDesired: async (change) => {
      validated(() => parseWith(setDesiredInput, change, 'setDesired input'));
      return outcomeOf(workflowId, handle.executeUpdate(setDesiredUpdate, { args: [change] }));
    },
  };
  return everything;
}
