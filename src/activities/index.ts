import type { AdmissionActivities, CoordinationActivities, ProviderActivities } from '../model/activities';
import type { FleetActivities } from '../model/fleet';
import type { Clouds } from '../providers/registry';
import { admissionActivities } from './admission';
import { coordinationActivities } from './coordination';
import { fleetActivities } from './fleet';
import { fleetAdmission } from './fleet-admission';
import { providerActivities } from './provider-calls';
import { SearchAttributeProbe } from './search-attributes';

export type Activities = AdmissionActivities & ProviderActivities & CoordinationActivities & FleetActivities;

export function createActivities(clouds: Clouds): Activities {
  const probe = new SearchAttributeProbe();
  const admission = admissionActivities(clouds, probe);
  return {
    ...admission,
    ...providerActivities(clouds),
    ...coordinationActivities,
    ...fleetActivities(clouds),
    checkFleet: fleetAdmission(clouds, admission, probe),
  };
}
