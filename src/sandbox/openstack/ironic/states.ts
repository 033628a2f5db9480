/**
 * One operation for each transitional state, in order:
 * `verify`; `inspect`, `inspectWait`; `clean`, `cleanWait`; `deploy`, `deployWait`, `deployFinish`; `teardown`; `adopt`;
 * `rescue`, `unrescue`; `service`. The node is locked in all but the waits, and failing any gives its verb's failed state.
 * Failing `power` sets `last_error`. `unlock` is the lock that lingers after the final state, for no time by default.
 */
export type NodeOperation =
  | 'verify'
  | 'inspect'
  | 'inspectWait'
  | 'clean'
  | 'cleanWait'
  | 'deploy'
  | 'deployWait'
  | 'deployFinish'
  | 'teardown'
  | 'adopt'
  | 'rescue'
  | 'unrescue'
  | 'service'
  | 'power'
  | 'unlock';

interface VerbRule {
  /** The microversion that brought it. */
  since: number;
  from: string[];
}

const RESCUE_ENDS = ['rescue', 'rescue failed', 'unrescue failed'];
const HOLDS = ['clean hold', 'deploy hold', 'service hold'];

export const VERBS = {
  manage: { since: 4, from: ['enroll', 'available', 'inspect failed', 'clean failed', 'adopt failed'] },
  inspect: { since: 6, from: ['manageable', 'inspect failed'] },
  provide: { since: 4, from: ['manageable'] },
  clean: { since: 15, from: ['manageable'] },
  active: { since: 1, from: ['available', 'deploy failed'] },
  rebuild: { since: 1, from: ['active', 'deploy failed', 'error'] },
  deleted: {
    since: 1,
    from: [
      'active',
      'deploy failed',
      'wait call-back',
      'error',
      ...RESCUE_ENDS,
      'rescue wait',
      'service wait',
      'service failed',
    ],
  },
  adopt: { since: 17, from: ['manageable', 'adopt failed'] },
  rescue: { since: 38, from: ['active', ...RESCUE_ENDS, 'service failed'] },
  unrescue: { since: 38, from: RESCUE_ENDS },
  service: { since: 87, from: ['active', 'service failed', 'service hold'] },
  unhold: { since: 85, from: HOLDS },
  abort: {
    since: 13,
    from: ['inspect wait', 'clean wait', 'wait call-back', 'rescue wait', 'service wait', 'service failed', ...HOLDS],
  },
} satisfies Record<string, VerbRule>;

export type Verb = keyof typeof VERBS;

/** Waits that could not be aborted before a microversion. */
export const ABORTABLE_SINCE: Record<string, number> = { 'inspect wait': 41, 'wait call-back': 110 };

export interface Step {
  state: string;
  operation: NodeOperation;
  /** The conductor lets go of the node until the ramdisk calls. */
  waits?: boolean;
}

export interface Procedure {
  steps: Step[];
  failsTo: string;
  /** How `last_error` begins. */
  failure: string;
}

export const PROCEDURES = {
  verify: {
    steps: [{ state: 'verifying', operation: 'verify' }],
    failsTo: 'enroll',
    failure: 'Failed to get power state for node',
  },
  inspect: {
    steps: [
      { state: 'inspecting', operation: 'inspect' },
      { state: 'inspect wait', operation: 'inspectWait', waits: true },
    ],
    failsTo: 'inspect failed',
    failure: 'Failed to inspect hardware of node',
  },
  clean: {
    steps: [
      { state: 'cleaning', operation: 'clean' },
      { state: 'clean wait', operation: 'cleanWait', waits: true },
    ],
    failsTo: 'clean failed',
    failure: 'Failed to clean node',
  },
  deploy: {
    steps: [
      { state: 'deploying', operation: 'deploy' },
      { state: 'wait call-back', operation: 'deployWait', waits: true },
      { state: 'deploying', operation: 'deployFinish' },
    ],
    failsTo: 'deploy failed',
    failure: 'Failed to deploy node',
  },
  teardown: {
    steps: [{ state: 'deleting', operation: 'teardown' }],
    failsTo: 'error',
    failure: 'Failed to tear down node',
  },
  adopt: {
    steps: [{ state: 'adopting', operation: 'adopt' }],
    failsTo: 'adopt failed',
    failure: 'Error while attempting to adopt node',
  },
  rescue: {
    steps: [
      { state: 'rescuing', operation: 'rescue' },
      { state: 'rescue wait', operation: 'rescue', waits: true },
    ],
    failsTo: 'rescue failed',
    failure: 'Failed to rescue node',
  },
  unrescue: {
    steps: [{ state: 'unrescuing', operation: 'unrescue' }],
    failsTo: 'unrescue failed',
    failure: 'Failed to unrescue node',
  },
  service: {
    steps: [
      { state: 'servicing', operation: 'service' },
      { state: 'service wait', operation: 'service', waits: true },
    ],
    failsTo: 'service failed',
    failure: 'Failed to service node',
  },
} satisfies Record<string, Procedure>;

export type ProcedureName = keyof typeof PROCEDURES;

/** The procedure that a transitional or hold state belongs to. */
export function procedureAt(state: string): ProcedureName | undefined {
  const names = Object.keys(PROCEDURES) as ProcedureName[];
  return names.find((name) => state === `${name} hold` || PROCEDURES[name].steps.some((step) => step.state === state));
}

/** The `target_provision_state` that usually goes with a state. */
export function usualTarget(state: string): string | null {
  if (/^(verifying|inspect)/.test(state)) return 'manageable';
  if (/^(clean|deleting)/.test(state)) return 'available';
  if (/^(rescuing|rescue )/.test(state)) return 'rescue';
  return /^(deploy|wait call-back|adopt|unrescu|servic)/.test(state) ? 'active' : null;
}

export function isLockedIn(state: string): boolean {
  return state.endsWith('ing') && procedureAt(state) !== undefined;
}

export function hasTenantIn(state: string): boolean {
  return /^(active|deploy|wait call-back|deleting|rescu|unrescu|servic)/.test(state);
}
