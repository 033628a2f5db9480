import type { Reply, Request } from '../core';
import { refuse, type Form } from './form';
import type { Lifecycle } from './lifecycle';
import type { Machine, User } from './model';
import type { Site } from './site';

/** One authenticated request. */
export interface Call {
  site: Site;
  lifecycle: Lifecycle;
  request: Request;
  form: Form;
  user: User;
}

/** Keyed by method and `op`, as in `POST deploy`, or by the method alone. */
export type Operations<Target = void> = Record<string, (call: Call, target: Target) => Reply | Promise<Reply>>;

export function mayView(user: User, machine: Machine): boolean {
  return user.admin || machine.owner === null || machine.owner === user.name;
}

export function visibleMachines({ site, user }: Call): Machine[] {
  return [...site.machines.values()].filter((machine) => mayView(user, machine));
}

export function requireAdmin({ user }: Call): void {
  if (!user.admin) throw refuse(403);
}

export function requireUnlocked(machine: Machine): void {
  if (machine.locked) throw refuse(403);
}

/** Journals what the request met, for checkers. */
export function noteMachine({ request }: Call, machine: Machine): void {
  const { id, status: state, tenancy, owner, agentName } = machine;
  const inTransition = ['Commissioning', 'Testing', 'Deploying', 'Releasing', 'Disk erasing'].includes(state);
  request.resource = id;
  Object.assign(request.notes, { state, inTransition, tenancy, owner, agentName });
}
