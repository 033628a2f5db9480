import { describeComputeGoals } from './compute-goals';
import { describeIronic } from './ironic-behaviours';
import { describeCinder, describeNova } from './nova-behaviours';
import type { Site } from './openstack-site';

/** What the real services do, asked of the lab and of the sandbox alike, so that the two cannot drift apart. */
export function describeOpenStackBehaviours(site: Site) {
  describeNova(site);
  describeCinder(site);
  describeComputeGoals(site);
  describeIronic(site);
}
