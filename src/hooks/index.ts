import type { z } from 'zod';
import { alertmanager } from './alertmanager';
import { check } from './check';
import { command } from './command';
import type { HookDefinition } from './definition';
import { hypervisor } from './hypervisor';
import { kubernetes } from './kubernetes';
import { webhook } from './webhook';
import { workflow } from './workflow';

export const hookTypes = { webhook, workflow, kubernetes, hypervisor, command, check, alertmanager };

export type HookType = keyof typeof hookTypes;
export type HookSchema<Type extends HookType = HookType> = ReturnType<(typeof hookTypes)[Type]['schema']>;
export type HookSpec<Type extends HookType = HookType> = z.output<HookSchema<Type>>;
/** The types that have workflow code of their own. */
export type InWorkflow = {
  [Type in HookType]: (typeof hookTypes)[Type] extends { onWorker: object } ? never : Type;
}[HookType];

export function hookDefinition({ type }: { type: HookType }): HookDefinition<HookSpec> {
  return hookTypes[type];
}

export function hookTitle(spec: HookSpec): string {
  return hookDefinition(spec).title(spec);
}
