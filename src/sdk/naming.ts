import { counted } from '../contract/text';
import { capitalised, staticSummaryOf } from '../model/ui-text';
import { isOperation, operationNamed } from '../operations';
import type { WorkflowName } from '../operations/schemas';

const MAX_TARGET_LENGTH = 80;

/** A child's input is checked only by the child, so nothing here relies on its shape. */
interface Named {
  cloud?: unknown;
  serverId?: unknown;
  volumeId?: unknown;
  hostId?: unknown;
  name?: unknown;
  host?: { name?: unknown };
  operations?: unknown;
  select?: { cloud?: unknown; kind?: unknown; name?: unknown; tags?: unknown; zone?: unknown };
  each?: { workflow?: unknown };
  dryRun?: unknown;
}

/** Such as `terminateServer-1234-9f8e7d6c5b4a`. Callers' workflows replay this, so it is a stored format. */
export function workflowIdFor(workflow: WorkflowName, input: unknown, uuid: string): string {
  const target = targetOf(workflow, input ?? {})
    .slice(0, MAX_TARGET_LENGTH)
    .replace(/[^\w.]+/g, '-')
    .replace(/^-|-$/g, '');
  return [workflow, target, uuid.slice(-12)].filter(Boolean).join('-');
}

/** Such as "Terminate server 1234 on production". */
export function summaryFor(workflow: WorkflowName, input: unknown): string {
  const named: Named = input ?? {};
  const cloud = textOf(named.cloud ?? named.select?.cloud);
  return staticSummaryOf(`${named.dryRun ? 'Dry run: ' : ''}${titleOf(workflow, named)}${cloud && ` on ${cloud}`}`);
}

function titleOf(workflow: WorkflowName, input: Named): string {
  if (isOperation(workflow)) {
    const { words } = operationNamed(workflow);
    const texts = Object.fromEntries(Object.entries(input).map(([key, value]) => [key, textOf(value)]));
    return capitalised(words.summary?.(texts) ?? words.title(texts));
  }
  if (workflow === 'manageHost') return `Manage host ${targetOf(workflow, input)}`;
  if (input.select) {
    const filters = filtersOf(input.select).join(', ');
    return `Run ${textOf(input.each?.workflow)} on each selected ${textOf(input.select.kind)}${filters && ` (${filters})`}`;
  }
  const count = Array.isArray(input.operations) ? input.operations.length : 0;
  return `Run a fleet of ${counted(count, 'operation')}`;
}

function targetOf(workflow: WorkflowName, input: Named): string {
  const { serverId, hostId, name, host, volumeId, select, each } = input;
  if (isOperation(workflow) && operationNamed(workflow).target(input).kind === 'volume') return textOf(volumeId);
  if (workflow === 'runFleet' && select) return [textOf(each?.workflow), ...filtersOf(select)].join(' ');
  return textOf(serverId ?? hostId ?? name ?? host?.name);
}

function filtersOf({ name, tags, zone }: NonNullable<Named['select']>): string[] {
  return [name, tags, zone].flat().map(textOf).filter(Boolean);
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value.trim() : '';
}
