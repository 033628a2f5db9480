import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { searchAttributes } from '../../../src/contract/search-attributes';
import { eventually } from '../../support/eventually';

/** Runs the real Temporal CLI against the test server, with none of the user's settings. */
export async function temporal(...args: string[]) {
  const options = { env: { TEMPORAL_ADDRESS: process.env.RACKHAND_TEST_TEMPORAL } };
  const flags = ['--disable-config-file', '--env-file', '/dev/null'];
  return (await promisify(execFile)(process.env.RACKHAND_TEST_CLI!, [...args, ...flags], options)).stdout;
}

export async function createNamespace(namespace: string) {
  await temporal('operator', 'namespace', 'create', '--namespace', namespace);
  await eventually(() => temporal('workflow', 'count', '--namespace', namespace));
}

export async function createNamespaceWithSearchAttributes(namespace: string) {
  await createNamespace(namespace);
  const pairs = Object.entries(searchAttributes).flatMap(([name, type]) => [
    ...['--name', name],
    ...['--type', { KEYWORD: 'Keyword', KEYWORD_LIST: 'KeywordList', BOOL: 'Bool' }[type]],
  ]);
  await eventually(() => temporal('operator', 'search-attribute', 'create', '--namespace', namespace, ...pairs));
}
