import type { Planners } from '../../cloud';
import type { Service } from '../service';
import { NovaAdmin } from './api';
import { planHostSettled } from './guests';
import { planMigrationConfirmed, planServerMoved } from './migration';
import { planServiceDisabled, planServiceEnabled, planServiceFound, planServiceReported } from './services';

export function hypervisorGoals(service: Service): Planners {
  const nova = new NovaAdmin(service);
  return {
    computeServiceFound: (goal, read) => planServiceFound(nova, goal, read),
    computeServiceDisabled: (goal, read) => planServiceDisabled(nova, goal, read),
    computeServiceReported: (goal, read) => planServiceReported(nova, goal, read),
    computeServiceEnabled: (goal, read) => planServiceEnabled(nova, goal, read),
    computeHostSettled: (goal, read) => planHostSettled(nova, goal, read),
    serverMoved: (goal, read) => planServerMoved(nova, goal, read),
    migrationConfirmed: (goal, read) => planMigrationConfirmed(nova, goal, read),
  };
}
