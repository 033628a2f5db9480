import type { Core } from '../core';

export type OpenStackOptions = object;

export interface OpenStack {
  env(): Record<string, string>;
}

export function startOpenStack(core: Core, options?: OpenStackOptions): Promise<OpenStack> {
  void [core, options];
  return Promise.resolve({ env: () => ({}) });
}
