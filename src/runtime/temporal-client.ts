import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection, isGrpcServiceError, makeGrpcRetryInterceptor } from '@temporalio/client';
import { ConfigError } from '../config/errors';
import { SECOND } from '../contract/duration';
import { messageOf, oneLine } from '../contract/text';
import { type Interceptor, status as grpcStatus } from '@grpc/grpc-js';
import { largeReplies, type TemporalSettings } from './temporal-settings';

type Target = Pick<TemporalSettings, 'connection' | 'namespace' | 'dataConverter'>;

/** By default, Temporal allows a namespace only ten listings a second, and `ls` alone makes five. */
const WHEN_THROTTLED = { attempts: 20, gapMs: SECOND / 2 };

/** A client that connects at its first call, and leaves retrying to its caller. */
export function clientFor({ connection, namespace, dataConverter }: Target, interceptors: Interceptor[] = []): Client {
  // Like the worker's native connection, it goes past any HTTP proxy, which is there for the providers.
  const channelArgs = { ...largeReplies, 'grpc.enable_http_proxy': 0, 'grpc.max_reconnect_backoff_ms': 2 * SECOND };
  return new Client({
    connection: Connection.lazy({ ...connection, channelArgs, interceptors }),
    namespace,
    dataConverter,
  });
}

/** Returns the namespace's own data. Throws `ConfigError` if Temporal says no, and a plain error if it does not answer. */
export async function reach(
  client: Client,
  { connection: { address }, namespace }: Target,
): Promise<Record<string, string>> {
  try {
    const { namespaceInfo } = await client.withDeadline(Date.now() + 10 * SECOND, () =>
      client.workflowService.describeNamespace({ namespace }),
    );
    return namespaceInfo?.data ?? {};
  } catch (error) {
    const code = grpcCodeOf(error);
    if (code === grpcStatus.NOT_FOUND) throw new ConfigError(`Temporal at ${address} has no namespace "${namespace}".`);
    if (code === grpcStatus.UNAUTHENTICATED || code === grpcStatus.PERMISSION_DENIED) {
      throw new ConfigError(`Temporal at ${address} refused access to namespace "${namespace}": ${reasonOf(error)}.`);
    }
    throw new Error(`Temporal at ${address} does not answer: ${reasonOf(error)}.`, { cause: error });
  }
}

/** Runs the work with a client that has reached its namespace. */
export async function withClient<T>(target: Target, work: (client: Client) => Promise<T>): Promise<T> {
  let isOver = false;
  let hasRetried = false;
  const retryIfThrottled = makeGrpcRetryInterceptor({
    retryableDecider: (attempt, { code }) =>
      !isOver && code === grpcStatus.RESOURCE_EXHAUSTED && attempt < WHEN_THROTTLED.attempts,
    delayFunction() {
      hasRetried = true;
      return WHEN_THROTTLED.gapMs;
    },
  });
  const client = clientFor(target, [retryIfThrottled]);
  try {
    await reach(client, target);
    return await work(client);
  } finally {
    isOver = true;
    // A retry on a closed connection throws from its timer, where nothing can catch it.
    if (hasRetried) await sleep(WHEN_THROTTLED.gapMs);
    await client.connection.close();
  }
}

export function grpcCodeOf(error: unknown): number | undefined {
  if (isGrpcServiceError(error)) return error.code;
  return error instanceof Error ? grpcCodeOf(error.cause) : undefined;
}

export function reasonOf(error: unknown): string {
  if (error instanceof Error && isGrpcServiceError(error.cause)) return reasonOf(error.cause);
  const text = isGrpcServiceError(error) ? error.details : messageOf(error);
  const cause = text.replace(/^No connection established\. Last error: (Error: )?|Resolution note:\s*$/g, '');
  return oneLine(cause, 300).replace(/\.$/, '');
}
