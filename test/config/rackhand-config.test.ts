import { join } from 'node:path';
import { z } from 'zod';
import { loadRackhandConfig, rackhandConfigSchema } from '../../src/config/rackhand-config';
import { fileWith, folderWith } from './scratch';

const load = (content: string) => loadRackhandConfig({ RACKHAND_CONFIG: fileWith(content) });

describe('rackhand.yaml', () => {
  it('may be empty', () => {
    expect(load('# nothing yet\n').cloudNames).toEqual([]);
  });

  it('names files relative to itself', () => {
    const file = fileWith('clouds: {lab: {provider: maas}}');
    const { settings } = loadRackhandConfig({ RACKHAND_CONFIG: file }).cloud('lab')!;
    expect(settings.path('ca.pem')).toBe(join(file, '..', 'ca.pem'));
  });

  it.each([
    ['protectd: [db-1]', 'line 1: protectd: is not a known key'],
    ['protected: db-1', 'protected: must be a list'],
    ['protected:\n  - id: db-1', 'line 2: protected.0.id: is not a known key (known: name, tags, zone, ids)'],
    ['protected:\n  - name:', 'line 2: protected.0: must give at least one of'],
    ['protected: [{tags: []}]', 'must list at least one tag'],
    ['protectedUnlessApproved: [{power: on}]', 'power: is not a known key'],
    ['clouds:\n  protectedUnlessApproved: [db-1]', 'belongs at the top level'],
    ['protected:\n  - db-1, db-2', 'give each its own list item'],
    ['protected:\n  - db-1\n    - db-2', 'give each its own list item'],
    ['protected:\n  - db-1\n  -db-2', 'not valid YAML'],
    ['protected: [a]\nprotected: [b]', 'line 2: a key repeats that of line 1'],
    ['clouds:\n  protected: [db-1]', 'belongs at the top level'],
    ['clouds:\n  maas:\n    protected: [db-1]', 'belongs at the top level'],
    ['version: 2\nnewKey: x', 'needs a later Rackhand'],
    ['requestsPerSecond: fast', 'must be a number above zero'],
  ])('fails closed on %j', (content, cause) => {
    expect(() => load(content)).toThrow(cause);
  });

  it('must exist if it is named', () => {
    expect(() => loadRackhandConfig({ RACKHAND_CONFIG: join(folderWith(), 'none') })).toThrow('does not exist');
  });

  it('takes secrets from a variable, or a file beside it, and never quotes the reference', () => {
    const yaml = 'clouds:\n  a: {provider: x, keyEnv: KEY, tokenFile: token, pastedEnv: hunter2}';
    const dir = folderWith({ 'rackhand.yaml': yaml, token: 'from-file\r\n' });
    const { settings } = loadRackhandConfig({ RACKHAND_CONFIG: join(dir, 'rackhand.yaml') }).cloud('a')!;
    const secrets = ['key', 'token', 'other'].map((key) => settings.secret(key, { KEY: 'from-env' }));
    expect(secrets).toEqual(['from-env', 'from-file', undefined]);
    expect(() => settings.secret('pasted', {})).toThrow(
      /pastedEnv: names an environment variable that is unset or empty\.$/,
    );
  });

  it('has a JSON Schema for editors', () => {
    const schema = z.toJSONSchema(rackhandConfigSchema);
    expect(schema).toMatchObject({ additionalProperties: false, properties: { version: { const: 1 } } });
  });
});
