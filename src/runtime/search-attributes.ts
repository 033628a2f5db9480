import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { type SearchAttributeName, searchAttributes, typeNumbers } from '../contract/search-attributes';
import { status as grpcStatus } from '@grpc/grpc-js';
import { grpcCodeOf } from './temporal-client';

/** Temporal's `IndexedValueType`, as its CLI spells it. */
const TYPE_NAMES = ['Unspecified', 'Text', 'Keyword', 'Int', 'Double', 'Bool', 'Datetime', 'KeywordList'];

export interface Attribute {
  name: SearchAttributeName;
  type: string;
  /** The type that the namespace has under this name. */
  found?: string;
}

export const wantedAttributes = (Object.keys(searchAttributes) as SearchAttributeName[]).map((name): Attribute => ({
  name,
  type: typeName(typeNumbers[searchAttributes[name]]),
}));

/** Ours, each with what the namespace has for it. Needs an operator's rights. */
async function listAttributes(client: Client): Promise<Attribute[]> {
  const { namespace } = client.options;
  const { customAttributes } = await operate(client, (service) => service.listSearchAttributes({ namespace }));
  return wantedAttributes.map((attribute) => {
    const found = customAttributes[attribute.name];
    return { ...attribute, found: found === undefined ? undefined : typeName(found) };
  });
}

/** Registers those that are missing, and returns the list as it was before. */
export async function registerAttributes(client: Client): Promise<Attribute[]> {
  const before = await listAttributes(client);
  const missing = before.filter(({ found }) => found === undefined);
  if (missing.length === 0) return before;
  const request = {
    namespace: client.options.namespace,
    searchAttributes: Object.fromEntries(missing.map(({ name }) => [name, typeNumbers[searchAttributes[name]]])),
  };
  await operate(client, (service) => service.addSearchAttributes(request));
  return before;
}

/** A new namespace takes some seconds to reach every part of the server. */
async function operate<T>(
  client: Client,
  call: (service: Client['connection']['operatorService']) => Promise<T>,
): Promise<T> {
  for (const giveUpAt = Date.now() + 30 * SECOND; ; await sleep(SECOND / 2)) {
    try {
      return await client.withDeadline(Date.now() + 30 * SECOND, () => call(client.connection.operatorService));
    } catch (error) {
      if (grpcCodeOf(error) !== grpcStatus.NOT_FOUND || Date.now() > giveUpAt) throw error;
    }
  }
}

function typeName(type: number): string {
  return TYPE_NAMES[type] ?? `type ${type}`;
}
