import { scrub } from '../config/redaction';
import { Refusal } from '../contract/failures';
import { oneLine } from '../contract/text';

export { Refusal };

export interface CallFailureOptions {
  /** The provider certainly did not act: it was busy, throttled us, or was never reached. Otherwise that is unknown. */
  harmless?: boolean;
  /** The provider asked for fewer requests. */
  throttled?: boolean;
  /** Only a person can fix it, and the message says how. It is retried briefly, in case someone is fixing it now. */
  lasting?: boolean;
  retryAfterMs?: number;
  requestId?: string;
}

/** A call that did not get through. It is retried until the deadline, and is not counted. */
export class CallFailure extends Error {
  override readonly name = 'CallFailure';

  constructor(
    message: string,
    readonly options: CallFailureOptions = {},
  ) {
    super(bounded(message));
  }
}

export function isUnsupported(error: unknown): boolean {
  return error instanceof Refusal && error.type === 'Unsupported';
}

/** For a read that only explains or advises, and so must not hold up the operation. */
export async function unlessFailed<Value>(read: Promise<Value>): Promise<Value | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof CallFailure) return undefined;
    throw error;
  }
}

/** Undefined in place of a refusal, or with `type`, of that one alone. */
export async function unlessRefused<Value>(work: Promise<Value>, type?: Refusal['type']): Promise<Value | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Refusal && (type === undefined || error.type === type)) return undefined;
    throw error;
  }
}

/** For work such as a login or a query, whose failure must not pass for a write that may have landed. */
export function changingNothing<Value>(work: Promise<Value>): Promise<Value> {
  return work.catch((error: unknown) => {
    throw error instanceof CallFailure ? new CallFailure(error.message, { ...error.options, harmless: true }) : error;
  });
}

/** The provider tried and failed, in its reply to a write: a BMC's error, or no capacity. It is counted and backs off. */
export class AttemptFailure extends Error {
  override readonly name = 'AttemptFailure';

  constructor(
    readonly type: 'OperationFailed' | 'NoCapacity',
    message: string,
    readonly requestId?: string,
  ) {
    super(bounded(message));
  }
}

/** Messages quote the provider. Secrets go first, since half of one would no longer be recognised. */
export function bounded(message: string): string {
  return oneLine(scrub(message), 1000);
}
