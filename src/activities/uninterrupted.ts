import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';

/** The SDK aborts an activity's calls to Temporal once it is cancelled or its worker stops. These must go through. */
export function uninterrupted<T>(call: (client: Client) => Promise<T>): Promise<T> {
  const { client } = Context.current();
  return client.withAbortSignal(new AbortController().signal, () => call(client));
}
