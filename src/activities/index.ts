import type { AdmissionActivities, CoordinationActivities, ProviderActivities } from '../model/activities';
import type { Clouds } from '../providers/registry';
import { admissionActivities } from './admission';
import { coordinationActivities } from './coordination';
import { providerActivities } from './provider-calls';
import { SearchAttributeProbe } from './search-attributes';

export type Activities = AdmissionActivities & ProviderActivities & CoordinationActivities;

export function createActivities(clouds: Clouds): Activities {
  return {
    ...admissionActivities(clouds, new SearchAttributeProbe()),
    ...providerActivities(clouds),
    ...coordinationActivities,
  };
}
