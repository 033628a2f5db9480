// `rackhand`. Services import this, so it must never load the worker.
export type { Desired, SetDesiredInput } from './contract/hosts';
export type { FleetPlan, FleetProgress, PlannedMember } from './contract/fleet';
export type { Phase, Status } from './contract/messages';
export { RackhandError } from './sdk/error';
export type { Handle } from './sdk/handle';
export { type ConnectOptions, Rackhand, type RackhandOptions } from './sdk/rackhand';
export type * from './sdk/types';
