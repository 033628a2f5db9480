import { oneLine } from '../../contract/text';
import type { Goal } from '../../model/stored/goal';
import type { Cloud, Planner } from '../cloud';
import { Refusal, unlessRefused } from '../errors';

/**
 * A cloud that works in one of several regions though nobody chose it. What it lacks may be in another, so it
 * calls nothing gone before asking them, and lists nothing.
 */
export function amongRegions(cloud: Cloud, region: string, others: [region: string, cloud: Cloud][]): Cloud {
  const remedy = 'name the region, as CLOUD/REGION';
  const guarded =
    (plan: Planner<Goal>): Planner<Goal> =>
    async (goal, read) => {
      const observation = await plan(goal, read);
      const { facts, next } = observation;
      if (facts.exists || next.kind !== 'reached' || read.sentSteps.length > 0) return observation;
      for (const [name, { goals }] of others) {
        // A region without the service has none of its resources.
        const there = await unlessRefused((goals[goal.kind] as Planner<Goal>)(goal, read), 'Unsupported');
        if (!there?.facts.exists) continue;
        const found = oneLine(there.facts.id ?? 'The resource', 100);
        throw new Refusal('InvalidInput', `${found} is in region ${name}, not in ${region}: ${remedy}.`);
      }
      return observation;
    };
  const names = oneLine([region, ...others.map(([name]) => name)].join(', '));
  const regionRefusal = new Refusal('InvalidInput', `This cloud has several regions (${names}): ${remedy}.`);
  const refuseListing = (): Promise<never> => Promise.reject(regionRefusal);
  return {
    ...cloud,
    regionRefusal,
    goals: Object.fromEntries(
      Object.entries(cloud.goals).map(([kind, plan]) => [kind, guarded(plan as Planner<Goal>)]),
    ),
    listings: Object.fromEntries(Object.keys(cloud.listings ?? {}).map((kind) => [kind, refuseListing])),
  };
}
