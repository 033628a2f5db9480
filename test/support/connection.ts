import { Connection, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } from '@temporalio/client';

/** The SDK's retry of a call that outlives its connection throws from a timer, which fails whatever runs then. */
export function connectUntil(isClosed: () => boolean, address: string) {
  const retry = defaultGrpcRetryOptions();
  const retryWhileOpen = makeGrpcRetryInterceptor({
    ...retry,
    retryableDecider: (attempt, status) => !isClosed() && retry.retryableDecider(attempt, status),
  });
  return Connection.connect({ address, interceptors: [retryWhileOpen] });
}
