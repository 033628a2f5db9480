import { types } from 'node:util';
import { type Logger, type LogLevel, type LogMetadata, SdkComponent } from '@temporalio/common';
import { destination, type DestinationStream, pino } from 'pino';
import { ConfigError } from '../config/errors';
import { scrub, scrubDeep } from '../config/redaction';
import type { Environment } from '../config/environment';
import { withControlsEscaped } from '../contract/text';

const LEVELS: LogLevel[] = ['TRACE', 'DEBUG', 'INFO', 'WARN', 'ERROR'];
/** The first are of no use to a reader, and the rest would repeat a key of the line itself. */
const DROPPED_FIELDS = ['taskToken', 'spanContexts', 'level', 'time', 'msg'];
/** Core warns when Temporal no longer waits for an answer: a query's caller has left, or a task has ended otherwise. */
const UNAWAITED_ANSWER = /^(Query|Task|Activity) not found /;

export function logLevel(env: Environment): LogLevel {
  const name = env.RACKHAND_LOG_LEVEL?.trim().toUpperCase().replace('WARNING', 'WARN') || 'INFO';
  const level = LEVELS.find((known) => known === name);
  if (!level) throw new ConfigError(`RACKHAND_LOG_LEVEL must be one of ${LEVELS.join(', ').toLowerCase()}.`);
  return level;
}

/** One line of JSON for each entry, with no secret in it. Audit lines are written at every level. */
export function createLogger(threshold: LogLevel, stream: DestinationStream = destination({ sync: true })): Logger {
  const formatters = { level: (level: string): object => ({ level }) };
  const escaping = { write: (line: string): void => stream.write(withControlsEscaped(line)) };
  const lines = pino({ level: 'trace', base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, escaping);
  const log = (given: LogLevel, message: string, meta: LogMetadata = {}): void => {
    const level = meta.sdkComponent === SdkComponent.core && UNAWAITED_ANSWER.test(message) ? 'DEBUG' : given;
    if (LEVELS.indexOf(level) < LEVELS.indexOf(threshold) && meta.audit !== true) return;
    lines[level.toLowerCase() as Lowercase<LogLevel>](scrubDeep(fieldsOf(meta)) as object, '%s', scrub(message));
  };
  const at = (level: LogLevel): Logger['info'] => log.bind(undefined, level);
  return { log, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}

function fieldsOf(meta: LogMetadata): object {
  const kept = Object.entries<unknown>(meta).filter(([name]) => !DROPPED_FIELDS.includes(name));
  return Object.fromEntries(kept.map(([name, value]) => [name, isFailure(value) ? briefly(value) : value]));
}

/** Temporal's failures are raised on purpose, so only other errors keep their stack. */
function isFailure(value: unknown): value is Error {
  // An error that was copied out of the workflow thread has its class name only in its stack.
  return types.isNativeError(value) && /^\w+Failure\b/.test(value.stack ?? value.name);
}

function briefly({ type, message }: Error & { type?: string }): object {
  return { type, message };
}
