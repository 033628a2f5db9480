import type { ProviderActivities } from '../model/activities';
import type { Clouds } from '../providers/registry';
import { assess, toReading } from './assess';
import { callingProvider } from './failed-calls';
import type { Heartbeat } from './heartbeat';
import { RecentLooks } from './recent-looks';
import { waitForChange } from './wait';
import { write } from './write';

export function providerActivities(clouds: Clouds): ProviderActivities {
  const recentLooks = new RecentLooks();
  const runOf = ({ context }: Heartbeat): string => context.info.workflowExecution?.runId ?? '';

  return {
    look: (request) =>
      callingProvider(request.cloud, async (heartbeat) => {
        const signal = heartbeat.context.cancellationSignal;
        const assessment = await assess(clouds, request, { purpose: 'act', signal });
        recentLooks.keep(runOf(heartbeat), request, assessment);
        return toReading(assessment);
      }),

    write: (request) =>
      callingProvider(request.cloud, (heartbeat) => {
        const recentLook = recentLooks.take(runOf(heartbeat), request);
        return write(clouds, request, heartbeat, heartbeat.context.info.attempt === 1 ? recentLook : undefined);
      }),

    waitForChange: (request) =>
      callingProvider(request.cloud, (heartbeat) => waitForChange(clouds, request, heartbeat)),
  };
}
