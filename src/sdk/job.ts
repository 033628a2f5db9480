import type { OperationName } from '../operations';
import type { Input } from '../operations/schemas';

/** `manageHost` has no plan, so it is no job. */
export type JobName = OperationName | 'runFleet';
export type Job = { [Name in JobName]: { workflow: Name; input: Input<Name> } }[JobName];
