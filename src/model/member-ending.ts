import type { MemberEnding } from './stored/fleet';

export function endingOfResult(result: unknown): MemberEnding {
  const { outcome, warning, name, hostId, fromServerId, tenancy, unhealthy, ...rest } = result as MemberEnding;
  const { steps, effects = [], keptVolumeIds, downtime, dataLoss, needsApproval, policies, limits } = rest;
  const work =
    outcome === 'planned'
      ? { steps, effects, keptVolumeIds, downtime, dataLoss, needsApproval, policies, limits }
      : { disrupted: effects.length > 0 };
  const said = outcome === 'abandoned' ? { errorMessage: warning } : { warning };
  return { outcome, ...said, name, hostId, fromServerId, tenancy, unhealthy, ...work };
}

const interruptions: Record<string, MemberEnding> = {
  CancelledFailure: { errorType: 'Cancelled', errorMessage: 'Its workflow was cancelled.' },
  TerminatedFailure: { errorType: 'Terminated', errorMessage: 'Its workflow was terminated.' },
  TimeoutFailure: { errorType: 'Terminated', errorMessage: "Its workflow hit Temporal's own timeout." },
};

/** Takes the cause that Temporal gives for a child's failure. */
export function endingOfFailure(cause: unknown): MemberEnding {
  const failure = (cause ?? {}) as { name?: string; type?: string; message?: string; details?: MemberEnding[] };
  const interruption = interruptions[failure.name ?? ''];
  if (interruption) return { ...interruption, outOfService: true };
  const { name, hostId, fromServerId, outOfService, unhealthy } = failure.details?.[0] ?? {};
  return {
    errorType: failure.type ?? 'OperationFailed',
    errorMessage: failure.message,
    name,
    hostId,
    fromServerId,
    outOfService,
    unhealthy,
  };
}

export function hasFailed({ outcome }: MemberEnding): boolean {
  return outcome === undefined || outcome === 'abandoned';
}
