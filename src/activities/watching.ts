import { once } from 'node:events';
import type { Client } from '@temporalio/client';
import { interruption } from './failed-calls';
import { Heartbeat } from './heartbeat';

/**
 * Runs a long call to Temporal as an activity that ends when it is cancelled, `youngForMs` has passed, or its worker
 * stops.
 */
export function watching<T>(watch: (client: Client, signal: AbortSignal) => Promise<T>): Promise<T> {
  return Heartbeat.during(async (heartbeat) => {
    const { context, youthLeftMs } = heartbeat;
    const aged = new AbortController();
    const timer = youthLeftMs < Infinity ? setTimeout(() => aged.abort(), youthLeftMs) : undefined;
    const signal = AbortSignal.any([context.cancellationSignal, aged.signal]);
    // The worker's connection to Temporal ignores abort signals, so a call in flight is left to run out.
    const aborted = once(signal, 'abort').then(() => Promise.reject(new Error('Aborted')));
    try {
      return await Promise.race([watch(context.client, signal), aborted]);
    } catch (error) {
      if (context.cancellationSignal.aborted) throw interruption(heartbeat);
      throw aged.signal.aborted ? heartbeat.aged : error;
    } finally {
      clearTimeout(timer);
    }
  });
}
