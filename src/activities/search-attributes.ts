import type { Client } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { searchAttributes, typeNumbers } from '../contract/search-attributes';

const PROBE_TIMEOUT_MS = 3 * SECOND;

/** Those of our search attributes that the client's namespace has. Never throws: in doubt, there are none. */
export function registeredSearchAttributes(client: Client): Promise<string[]> {
  return client.withDeadline(Date.now() + PROBE_TIMEOUT_MS, () => listed(client).catch(() => queryable(client)));
}

async function listed({ connection, options }: Client): Promise<string[]> {
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace: options.namespace });
  return Object.entries(searchAttributes)
    .filter(([name, type]) => Number(customAttributes[name]) === typeNumbers[type])
    .map(([name]) => name);
}

/** Without operator rights, a query on an unregistered attribute is refused. */
async function queryable(client: Client): Promise<string[]> {
  const tries = Object.entries(searchAttributes).map(([name, type]) =>
    client.workflow.count(`${name} = ${type === 'BOOL' ? 'true' : '"probe"'}`).then(
      () => [name],
      () => [],
    ),
  );
  return (await Promise.all(tries)).flat();
}
