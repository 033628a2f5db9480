// Everything here is in histories: only add to it.

export interface LedgerMachine {
  /** The name that the last operation used for the endpoint. */
  cloud: string;
  kind: 'server' | 'host';
  /** With its zone, where the provider needs one. */
  id: string;
  name?: string;
}

export interface LedgerRun {
  workflowId: string;
  runId: string;
  workflow: string;
  requestedBy?: string;
  taskQueue?: string;
}
