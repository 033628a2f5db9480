import { status as grpcStatus } from '@grpc/grpc-js';
import { type Client, isGrpcServiceError } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import {
  decodeArrayFromPayloads,
  decodeOptionalFailureToOptionalError,
} from '@temporalio/common/internal/internal-non-workflow';
import type { History } from '@temporalio/common/lib/proto-utils';
import type { Effect } from '../../contract/effects';
import { pauseSignal, resumeSignal } from '../../contract/messages';
import type { Action, RecordedEnding } from '../../contract/report';
import { actorOf, cancellerOf } from '../../model/audit';
import { endingOf } from '../ending';

/** Temporal's own default. */
const PAGE_SIZE = 256;

export type HistoryEvent = NonNullable<History['events']>[number];
type Failure = NonNullable<HistoryEvent['workflowExecutionFailedEventAttributes']>['failure'];

/** An ending, with what it says of the operation's target. */
export type Closing = RecordedEnding & { name?: string; hostId?: string };

interface Result {
  outcome: string;
  warning?: string;
  haltedBecause?: string;
  unhealthy?: string;
  effects?: Effect[];
  name?: string;
  hostId?: string;
}

export interface Run {
  workflowId: string;
  runId: string;
}

/** Undefined if Temporal no longer has the run. */
export async function eventsOf(client: Client, run: Run, pageSize = PAGE_SIZE): Promise<HistoryEvent[] | undefined> {
  const { workflowId, runId } = run;
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: pageSize };
  const events: HistoryEvent[] = [];
  let nextPageToken: Uint8Array | undefined;
  try {
    do {
      const page = await client.workflowService.getWorkflowExecutionHistory({ ...request, nextPageToken });
      events.push(...(page.history?.events ?? []));
      ({ nextPageToken } = page);
    } while (nextPageToken?.length);
  } catch (error) {
    if (!isGrpcServiceError(error)) throw error;
    if (error.code === grpcStatus.NOT_FOUND) return undefined;
    // A caller's own client may take no reply over gRPC's default of 4 MiB.
    if (error.details.includes('larger than max') && pageSize > 1) return eventsOf(client, run, pageSize / 16);
    throw error;
  }
  return events;
}

export function timeOf({ eventTime }: HistoryEvent): string {
  return new Date(Number(eventTime?.seconds) * 1000 + Math.floor((eventTime?.nanos ?? 0) / 1e6)).toISOString();
}

export function decoded(client: Client, workflowId: string, payloads?: Payload[] | null): Promise<unknown[]> {
  const { namespace, loadedDataConverter } = client.options;
  return decodeArrayFromPayloads(loadedDataConverter, payloads, { type: 'workflow', namespace, workflowId });
}

/** What a person did in this event. Only a fleet heeds `pause` and `resume`, and none heeds what it cannot decode. */
export async function actionIn(
  client: Client,
  workflowId: string,
  event: HistoryEvent,
  isFleet: boolean,
): Promise<Action | undefined> {
  const {
    workflowExecutionSignaledEventAttributes: signal,
    workflowExecutionCancelRequestedEventAttributes: cancel,
    workflowExecutionTerminatedEventAttributes: terminate,
  } = event;
  if (cancel) return { action: 'cancel', at: timeOf(event), ...cancellerOf(cancel) };
  if (terminate)
    return { action: 'terminate', at: timeOf(event), ...actorOf({ comment: terminate.reason }, terminate.identity) };
  if (!isFleet || (signal?.signalName !== pauseSignal.name && signal?.signalName !== resumeSignal.name))
    return undefined;
  const given = await decoded(client, workflowId, signal.input?.payloads).catch(() => undefined);
  const action = signal.signalName === pauseSignal.name ? 'pause' : 'resume';
  return given && { action, at: timeOf(event), ...actorOf(given[0], signal.identity) };
}

/** The ending that this event records, of its own workflow or of a child. */
export async function closingIn(client: Client, workflowId: string, event: HistoryEvent): Promise<Closing | undefined> {
  const endedAt = timeOf(event);
  const completed =
    event.workflowExecutionCompletedEventAttributes ?? event.childWorkflowExecutionCompletedEventAttributes;
  if (completed) {
    const [result] = (await decoded(client, workflowId, completed.result?.payloads)) as [Result];
    const { outcome, haltedBecause, warning, unhealthy, effects, name, hostId } = result;
    const message = [haltedBecause, warning].filter(Boolean).join('. ') || undefined;
    return { outcome, message, unhealthy, effects, name, hostId, endedAt };
  }
  const failed = event.workflowExecutionFailedEventAttributes ?? event.childWorkflowExecutionFailedEventAttributes;
  if (failed) return { ...(await failureIn(client, workflowId, failed.failure)), endedAt };
  if (event.workflowExecutionCanceledEventAttributes) return { outcome: 'cancelled', endedAt };
  if (event.workflowExecutionTerminatedEventAttributes) return { outcome: 'terminated', endedAt };
  if (event.workflowExecutionTimedOutEventAttributes)
    return { outcome: 'terminated', message: "It hit Temporal's own timeout, with no clean-up.", endedAt };
  return undefined;
}

/** Undefined while the run goes on. Its last event may then be a child's ending, which is not its own. */
export async function ownClosingIn(
  client: Client,
  workflowId: string,
  last: HistoryEvent,
): Promise<Closing | undefined> {
  return childOf(last) ? undefined : closingIn(client, workflowId, last);
}

/** The child whose start, result or failure this event records. */
export function childOf(event: HistoryEvent): Run | undefined {
  const attributes =
    event.childWorkflowExecutionStartedEventAttributes ??
    event.childWorkflowExecutionCompletedEventAttributes ??
    event.childWorkflowExecutionFailedEventAttributes;
  const { workflowId, runId } = attributes?.workflowExecution ?? {};
  return workflowId && runId ? { workflowId, runId } : undefined;
}

async function failureIn(client: Client, workflowId: string, failure: Failure): Promise<Closing> {
  const { namespace, loadedDataConverter } = client.options;
  const context = { type: 'workflow', namespace, workflowId } as const;
  const cause = await decodeOptionalFailureToOptionalError(loadedDataConverter, failure, context);
  const { type: errorType, message, details } = endingOf(workflowId, cause);
  const { unhealthy, effects, name, hostId } = details;
  return { outcome: 'failed', errorType, message, unhealthy, effects, name, hostId };
}
