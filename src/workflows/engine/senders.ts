import { defaultPayloadConverter } from '@temporalio/common';
import {
  type ActivateInput,
  CancellationScope,
  proxySinks,
  workflowInfo,
  type WorkflowInterceptors,
} from '@temporalio/workflow';
import { approveSignal, pauseSignal, rejectSignal, resumeSignal } from '../../contract/messages';
import { actorOf, type AuditSinks } from '../../model/audit';
import { LEDGER_SIGNAL } from '../../model/stored/ledger';
import { isOperation } from '../../operations';
import { audit } from './audit';

type Job = NonNullable<ActivateInput['activation']['jobs']>[number];

const ATTRIBUTED = [approveSignal.name, rejectSignal.name, pauseSignal.name, resumeSignal.name, LEDGER_SIGNAL];

/**
 * Temporal notes the identity of each client, such as the user of its CLI or UI, but the SDK tells a workflow none of
 * them. This audits who starts and cancels it, and gives the signals that people send their sender as a second argument.
 */
export function interceptors(): WorkflowInterceptors {
  let starter: string | undefined;
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs } = input.activation;
          jobs?.forEach(addSender);
          starter ??= jobs?.find((job) => job.initializeWorkflow)?.initializeWorkflow?.identity ?? undefined;
          next(input);
        },
      },
    ],
    inbound: [
      {
        execute(input, next) {
          const { workflowType, parent, continuedFromExecutionRunId } = workflowInfo();
          if (!isOperation(workflowType) && !['runFleet', 'manageHost'].includes(workflowType)) return next(input);
          if (!parent && !continuedFromExecutionRunId) auditStart(input.args[0], starter);
          CancellationScope.current().cancelRequested.catch(() => proxySinks<AuditSinks>().audit.cancelled());
          return next(input);
        },
      },
    ],
  };
}

/** The input is not checked yet, and may hold anything. */
function auditStart(input: unknown, starter?: string): void {
  const given = (input ?? {}) as Record<string, unknown>;
  const { by, comment, identity } = actorOf({ by: given.requestedBy, comment: given.reason }, starter);
  audit('Workflow started', 'start', { identity, requestedBy: by, reason: comment, dryRun: given.dryRun === true });
}

/** In place, since a copy of a job lacks the getter `variant`, by which the SDK dispatches it. */
function addSender({ signalWorkflow: signal }: Job): void {
  if (!signal || !ATTRIBUTED.includes(signal.signalName ?? '')) return;
  const given = signal.input?.[0] ?? defaultPayloadConverter.toPayload(undefined);
  const sender = defaultPayloadConverter.toPayload(identityOf(signal.identity));
  signal.input = [given, sender];
}

function identityOf(noted?: string | null): string | undefined {
  return actorOf(undefined, noted).identity;
}
