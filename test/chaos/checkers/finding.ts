import type { Evidence } from '../evidence';
import type { Sites } from '../sites';

export interface Finding {
  /** The sandbox's name for the server, which picks the timeline to show. */
  resource?: string;
  /** Further machines whose timelines matter. */
  others?: string[];
  message: string;
  /** Set for the cases that nothing is left to mend, or that mend themselves. */
  excuse?:
    | 'lock terminated with all its users'
    | 'host allocated by a terminated run'
    | 'marker of a reset run'
    | 'a task that the SDK failed and replayed';
}

export type Checker = (evidence: Evidence, sites: Sites) => Iterable<Finding>;
