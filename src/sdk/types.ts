// The types that both entry points export.
import type { Input } from '../contract/inputs';

export type { Effect } from '../contract/effects';
export type { FailureDetails } from '../contract/failures';
export type { Approval, Decision } from '../contract/fleet';
export type { HookEvent } from '../contract/hooks';
export type { Input, WorkflowName } from '../contract/inputs';
export type { Result } from '../contract/results';
export type { StartOptions } from './controls';
export type { ErrorType } from './ending';

/** Filters that must all match, for `select` and `expect`. */
export type Match = NonNullable<Input<'setPower'>['expect']>;
/** One entry of `hooks`. */
export type Hook = NonNullable<Input<'setPower'>['hooks']>[number];
