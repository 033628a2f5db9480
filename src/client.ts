// `rackhand`. Services import this, so it must never load the worker.
export type { Desired, SetDesiredInput } from './contract/hosts';
export type { ListInput, Resource } from './contract/listing';
export type { Attribution, FleetPlan, FleetProgress, PlannedMember } from './contract/fleet';
export type { Freeze, FreezeResult, ThawResult } from './contract/freeze';
export type { FreezeInput, ThawInput } from './contract/freeze-input';
export type { Phase, Status } from './contract/messages';
export type { Report } from './contract/report';
export { RackhandError } from './sdk/error';
export type { Handle } from './sdk/handle';
export type { PowerInput } from './sdk/names';
export type { SetAside } from './sdk/remainder';
export { type ConnectOptions, type Continued, Rackhand, type RackhandOptions } from './sdk/rackhand';
export type * from './sdk/types';
