import type { ProviderActivities } from '../model/stored/activities';
import type { Clouds } from '../providers/registry';
import { ageing } from './ageing';
import { observe } from './observe';
import { toObservation } from './to-observation';
import { callingProvider } from './failed-calls';
import type { Heartbeat } from './heartbeat';
import { RecentObservations } from './recent-observations';
import { waitForChange } from './wait';
import { write } from './write';

export function providerActivities(clouds: Clouds): ProviderActivities {
  const recentObservations = new RecentObservations();
  const runOf = ({ context }: Heartbeat): string => context.info.workflowExecution?.runId ?? '';

  return {
    observe: ageing((request) =>
      callingProvider(request.cloud, async (heartbeat) => {
        const signal = heartbeat.context.cancellationSignal;
        const live = await observe(clouds, request, { purpose: 'act', signal });
        recentObservations.keep(runOf(heartbeat), request, live);
        return toObservation(live);
      }),
    ),

    gatedWrite: (request) =>
      callingProvider(request.cloud, (heartbeat) => {
        const recent = recentObservations.take(runOf(heartbeat), request);
        return write(clouds, request, heartbeat, heartbeat.context.info.attempt === 1 ? recent : undefined);
      }),

    awaitChange: ageing((request) =>
      callingProvider(request.cloud, (heartbeat) => waitForChange(clouds, request, heartbeat)),
    ),
  };
}
