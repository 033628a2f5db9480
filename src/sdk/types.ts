// The types that both entry points export.
export type { FailureDetails } from '../contract/failures';
export type { Input, WorkflowName } from '../contract/inputs';
export type { Result } from '../contract/results';
export type { StartOptions } from './controls';
export type { ErrorType } from './ending';
