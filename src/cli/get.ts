import type { Environment } from '../config/environment';
import type { ListInput, Resource } from '../contract/listing';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { listResources } from '../sdk/list';
import { exitCodes } from './exit-codes';
import { aligned, harmless, jsonLine, print, styled } from './terminal';
import { requireWorkers } from './workflow-reads';

export function get(env: Environment, input: ListInput, json: boolean): Promise<number> {
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => {
    await requireWorkers(client, [settings.taskQueue]);
    const resources = await listResources(client, settings.taskQueue, input);
    if (json) print(...resources.map(jsonLine));
    else print(...(resources.length > 0 ? tableOf(resources) : [`No ${input.kind} was found.`]));
    return exitCodes.ok;
  });
}

function tableOf(resources: Resource[]): string[] {
  const state = resources[0]?.kind === 'volume' ? 'ATTACHED TO' : 'POWER';
  const rows = resources.map(({ name, id, zone, power, attachedTo, tags }) =>
    [name, id, zone, power ?? attachedTo?.join(','), tags?.join(',')].map((cell) => harmless(cell || '-')),
  );
  const [heading = '', ...lines] = aligned([['NAME', 'ID', 'ZONE', state, 'TAGS'], ...rows]);
  return [styled('bold', heading), ...lines];
}
