// The types that both entry points export.
import type { z } from 'zod';
import type { onExisting } from '../contract/inputs';

export type { Effect } from '../contract/effects';
export type { FailureDetails } from '../contract/failures';
export type { Approval, Decision } from '../contract/fleet';
export type { HookEvent } from '../contract/hooks';
export type { Input, Result, WorkflowName } from '../operations/schemas';
export type { StartOptions } from './controls';
export type { ErrorType } from './ending';

/** Filters that must all match, for `select` and `expect`. */
export type Match = NonNullable<z.input<typeof onExisting.expect>>;
/** One entry of `hooks`. */
export type Hook = NonNullable<z.input<typeof onExisting.hooks>>[number];
