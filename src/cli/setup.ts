import type { Client } from '@temporalio/client';
import { registeredSearchAttributes } from '../activities/search-attributes';
import type { Environment } from '../config/environment';
import { type Attribute, registerAttributes, wantedAttributes } from '../runtime/search-attributes';
import { reasonOf, withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { exitCodes } from './exit-codes';
import { harmless, print, shellCommand } from './terminal';

export async function setup(env: Environment): Promise<number> {
  const { lines, ok } = await withClient(temporalSettings(env), setUp);
  print(...lines);
  return ok ? exitCodes.ok : exitCodes.failed;
}

export async function setUp(client: Client): Promise<{ lines: string[]; ok: boolean }> {
  const { namespace } = client.options;
  try {
    const attributes = await registerAttributes(client);
    const ok = attributes.every(({ type, found = type }) => found === type);
    return { lines: attributes.map((attribute) => verdictOn(attribute, namespace)), ok };
  } catch (error) {
    const present = await registeredSearchAttributes(client);
    const missing = wantedAttributes.filter(({ name }) => !present.includes(name));
    if (missing.length === 0)
      return { lines: ['The search attributes exist; their types were not checked.'], ok: true };
    const refusal = `Temporal did not register the search attributes: ${harmless(reasonOf(error))}.`;
    return { lines: [refusal, ...instructions(missing, namespace)], ok: false };
  }
}

function verdictOn({ name, type, found }: Attribute, namespace: string): string {
  if (found === undefined) return `${name}: registered as ${type}`;
  if (found === type) return `${name}: already registered`;
  const remove = shellCommand('temporal', 'operator', 'search-attribute', 'remove', '-n', namespace, '--name', name);
  return `${name}: is a ${found} but must be a ${type}, so it stays unused. Run this, then setup again: ${remove}`;
}

function instructions(missing: Attribute[], namespace: string): string[] {
  const own = missing.flatMap(({ name, type }) => ['--name', name, '--type', type]);
  const cloud = missing.flatMap(({ name, type }) => ['--search-attribute', `${name}=${type}`]);
  return [
    'Workflows run without them. On your own server, an operator can add them with:',
    `  temporal operator search-attribute create ${shellCommand('--namespace', namespace, ...own)}`,
    'On Temporal Cloud:',
    `  tcld namespace search-attributes add ${shellCommand('--namespace', namespace, ...cloud)}`,
  ];
}
