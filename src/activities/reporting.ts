import { type ApplicationFailure, Context } from '@temporalio/activity';
import { notifyEvents } from '../contract/notify';
import type { Reporting } from '../model/stored/reporting';
import type { Clouds } from '../providers/registry';
import type { SearchAttributeProbe } from './search-attributes';

/** Adds the run's reporting settings to the result of its input check, or else to the failure's details. */
export async function withReporting<T>(
  clouds: Clouds,
  probe: SearchAttributeProbe,
  check: () => Promise<T>,
): Promise<T & Reporting> {
  const rules = notifyEvents
    .map((event) => [event, clouds.notified(event)] as const)
    .filter(([, names]) => names.length > 0);
  const reporting: Reporting = {
    searchAttributes: await probe.registered(Context.current().client),
    notify: rules.length > 0 ? Object.fromEntries(rules) : undefined,
  };
  try {
    return { ...(await check()), ...reporting };
  } catch (error) {
    (error as ApplicationFailure).details?.push(reporting);
    throw error;
  }
}
