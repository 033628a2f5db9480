import { Context } from '@temporalio/activity';
import type {
  CoordinationActivities,
  HookActivities,
  ProviderActivities,
  ValidationActivities,
} from '../model/stored/activities';
import type { CheckActivities } from '../model/stored/check';
import type { CommandActivities } from '../model/stored/commands';
import type { CoverActivities } from '../model/stored/cover';
import type { FleetActivities, FleetChecks } from '../model/stored/fleet';
import { formerNames, type RenamedActivity } from '../model/stored/former-names';
import type { FreezeActivities, FreezeWatch } from '../model/stored/freeze';
import type { LedgerActivities } from '../model/stored/ledger';
import type { ListActivities } from '../model/stored/listing';
import type { LooseEndActivities } from '../model/stored/loose-ends';
import { checkClouds } from '../providers/check';
import type { Clouds } from '../providers/registry';
import { looseEndActivities } from './attention/watch';
import { coverActivities } from './census/activities';
import { checkPolicies } from './census/findings';
import { commandActivities } from './commands';
import { coordinationActivities } from './coordination';
import { fleetActivities } from './fleet';
import { freezeActivities } from './freeze';
import { freezeWatch } from './freeze/watch';
import { hookActivities } from './hooks';
import { ledgerActivities } from './ledger';
import { listActivities } from './list';
import { providerActivities } from './provider-calls';
import { selectionActivities } from './fleet/select';
import { validationActivities } from './validate';
import { fleetChecks, memberCheck } from './fleet/validate';

export type Activities = ValidationActivities &
  ProviderActivities &
  CoordinationActivities &
  HookActivities &
  CommandActivities &
  CoverActivities &
  FreezeActivities &
  FreezeWatch &
  LedgerActivities &
  LooseEndActivities &
  CheckActivities &
  ListActivities &
  FleetActivities &
  FleetChecks;

export function createActivities(clouds: Clouds): Activities {
  const admission = validationActivities(clouds);
  const activities: Activities = {
    ...admission,
    ...providerActivities(clouds),
    ...hookActivities(clouds),
    ...commandActivities(clouds),
    ...coverActivities(clouds),
    ...freezeActivities(clouds),
    ...freezeWatch(clouds),
    ...ledgerActivities(clouds),
    ...looseEndActivities(clouds),
    ...coordinationActivities,
    checkClouds: async ({ clouds: wanted }) =>
      (
        await Promise.all([checkClouds(clouds, wanted), checkPolicies(clouds, Context.current().client, wanted)])
      ).flat(),
    ...listActivities(clouds),
    ...fleetActivities(clouds),
    ...selectionActivities(clouds, memberCheck(admission)),
    ...fleetChecks(clouds, memberCheck(admission)),
  };
  const aliases = Object.entries(formerNames).map(
    ([name, former]) => [former, activities[name as RenamedActivity]] as const,
  );
  return { ...Object.fromEntries(aliases), ...activities };
}
