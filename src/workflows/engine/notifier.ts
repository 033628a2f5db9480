import { CancellationScope, log, metricMeter, startChild, uuid4, workflowInfo } from '@temporalio/workflow';
import type { NotifyEvent } from '../../contract/notify';
import { messageOf, oneLine } from '../../contract/text';
import { STARTER_ASKS_MEMO } from '../../model/stored/confirmation';
import type { Notification, Reporting } from '../../model/stored/reporting';
import { capitalised, forChat, staticSummaryOf, withoutFullStop } from '../../model/ui-text';
import type { Evidence } from './evidence';
import type { Progress } from './progress';

const MAX_TEXT_LENGTH = 1800;

/** Tells the world outside Temporal: the webhooks under `notify`, and the metric of operations. */
export class Notifier {
  webhooks: Reporting['notify'];
  /** A fleet speaks for its members, but each announces its own hold, which is cancelled by its own ID. */
  isMember = false;

  constructor(
    private readonly progress: Progress,
    private readonly evidence: Evidence,
  ) {}

  /** Does nothing for a run that continues as new. */
  async ended(): Promise<void> {
    const { outcome, countedOutcome, status, caller } = this.progress;
    if (countedOutcome === undefined || outcome === undefined) return;
    // A mistyped cloud must not become a label.
    const cloud = status.errorType === 'InvalidInput' ? '' : (caller?.cloud ?? '');
    metricMeter
      .createCounter('rackhand_operations', undefined, 'Workflows that have ended, by outcome')
      .add(1, { workflow: workflowInfo().workflowType, outcome: countedOutcome, cloud });

    const { errorType, errorMessage, summary, fleet } = status;
    if (outcome === 'failed') return this.notify('failed', `failed as ${errorType}. ${errorMessage}`);
    if (outcome === 'abandoned') return this.notify('abandoned', `${summary}`);
    const isUntold = errorMessage && !summary?.includes(withoutFullStop(errorMessage));
    const firstFailure = isUntold ? `. First failure: ${errorMessage}` : '';
    if (outcome === 'halted') return this.notify('halted', `${summary}${firstFailure}`);
    // Its members told nobody.
    if (outcome === 'completed' && fleet?.failed) return this.notify('failed', `${summary}${firstFailure}`);
  }

  /** `news` follows the run's title. Never fails, and does not wait for the delivery. */
  async notify(event: NotifyEvent, news: string): Promise<void> {
    const webhooks = this.webhooks?.[event];
    if (!webhooks || (this.isMember && event !== 'holding') || this.progress.dryRun) return;
    if (event === 'awaiting-approval' && workflowInfo().memo?.[STARTER_ASKS_MEMO]) return;
    const notification: Notification = { webhooks, body: this.bodyOf(event, news) };
    await CancellationScope.nonCancellable(() =>
      startChild('sendNotification', {
        workflowId: `rackhand-notify:${uuid4()}`,
        args: [notification],
        staticSummary: staticSummaryOf(`Notify ${webhooks.join(', ')}: ${event}`),
        parentClosePolicy: 'ABANDON',
      }),
    ).catch((error: unknown) => log.error('A notification was not delivered', { event, error: messageOf(error) }));
  }

  private bodyOf(event: NotifyEvent, news: string): Notification['body'] {
    const { progress, evidence } = this;
    const { workflowId, workflowType: workflow } = workflowInfo();
    const { cloud, reason, requestedBy } = progress.caller ?? {};
    const { errorType, errorMessage, effects, leftBehind, holdUntil, planId, fleet } = progress.status;
    const subject = `${capitalised(progress.title) || workflow}${cloud ? ` on ${cloud}` : ''}`;
    const said = withoutFullStop(oneLine(progress.named(`${subject}: ${news}`), MAX_TEXT_LENGTH));
    const target = evidence.target && {
      kind: evidence.target.kind,
      id: evidence.target.id,
      name: evidence.target.name,
    };
    return {
      ...{ event, workflowId, workflow, text: forChat(`${said}. Workflow ${workflowId}`) },
      ...{ cloud, target, outcome: progress.outcome, errorType, errorMessage, effects, leftBehind },
      ...{ holdUntil, planId, fleet, reason, requestedBy },
    };
  }
}
