import type { Client } from '@temporalio/client';
import { interruption } from './failed-calls';
import { Heartbeat } from './heartbeat';

/** Runs a long call to Temporal as an activity that ends when it is cancelled or its worker stops. */
export function watching<T>(watch: (client: Client, signal: AbortSignal) => Promise<T>): Promise<T> {
  return Heartbeat.during(async (heartbeat) => {
    const { client, cancellationSignal } = heartbeat.context;
    try {
      return await client.withAbortSignal(cancellationSignal, () => watch(client, cancellationSignal));
    } catch (error) {
      throw cancellationSignal.aborted ? interruption(heartbeat) : error;
    }
  });
}
