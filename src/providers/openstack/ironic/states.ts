/** Groups of provision states. A state that is in none of them is waited through. */

const IDLE = ['enroll', 'manageable', 'available', 'inspect failed', 'clean failed', 'adopt failed'];
const RUNNING = ['active', 'rescue', 'rescue failed', 'unrescue failed', 'service failed'];
const DEPLOYING = ['deploying', 'wait call-back', 'deploy hold'];
const REPAIRING = ['rescuing', 'rescue wait', 'unrescuing', 'servicing', 'service wait', 'service hold'];

/** Nothing happens until somebody asks for it. */
export function isSettled(state: string): boolean {
  return [...IDLE, ...RUNNING, 'deploy failed', 'error'].includes(state);
}

/** Somebody's image is on the host or on its way there, whatever the node's other fields say. */
export function isOccupied(state: string): boolean {
  return [...RUNNING, ...DEPLOYING, ...REPAIRING, 'deploy failed'].includes(state);
}

export function isDeploying(state: string): boolean {
  return DEPLOYING.includes(state);
}

export function isCleaning(state: string): boolean {
  return ['cleaning', 'clean wait', 'clean hold'].includes(state);
}

export function isFailed(state: string): boolean {
  return state === 'error' || state.endsWith(' failed');
}

/** `abort` or `deleted` is accepted. */
export function isInterruptible(state: string): boolean {
  return /^wait call-back$| (wait|hold)$/.test(state);
}
