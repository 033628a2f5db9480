import { selection } from './fleets';
import { contested, ironic, maas, managed, metal, pool, registration } from './hosts';
import { guarded, moves, nova, onScaleway, repeated } from './servers';
import { controlPlane, hypervisors, nodes, undrained } from './sites';
import type { Teller } from './story';

/** Each kind's weight in the mix. */
export const stories = {
  nova: [4, nova],
  scaleway: [4, onScaleway(false)],
  window: [2, onScaleway(true)],
  hooked: [1, (sandbox, random) => ({ ...random.pick([nova, onScaleway(false)])(sandbox, random), hooked: 1 })],
  moves: [2, moves],
  guarded: [1.5, guarded],
  repeated: [0.3, repeated],
  selected: [1.5, selection(false)],
  approved: [2, selection(true)],
  ironic: [2, ironic],
  maas: [2, maas],
  contested: [2, contested],
  pool: [1.5, pool],
  registration: [1, registration],
  managed: [1, managed],
  metal: [1, metal],
  nodes: [2, nodes],
  hypervisors: [0.8, hypervisors],
  undrained: [1.4, undrained],
  // The cluster has one.
  controlPlane: [0, controlPlane],
} satisfies Record<string, [number, Teller]>;

export type StoryKind = keyof typeof stories;
