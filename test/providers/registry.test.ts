import { Clouds } from '../../src/providers/registry';
import { Core } from '../../src/sandbox/core';
import { startScaleway } from '../../src/sandbox/scaleway';
import { fileWith, folderWith } from '../config/scratch';

function cloudsOf(yaml: string, env: Record<string, string> = {}, onCall = jest.fn()) {
  const home = folderWith();
  return new Clouds({ HOME: home, XDG_CONFIG_HOME: home, RACKHAND_CONFIG: fileWith(yaml), ...env }, { onCall });
}

const ambient = { SCW_SECRET_KEY: 'a-secret-key', SCW_API_URL: 'http://scaleway.invalid' };

describe('the clouds of a worker', () => {
  it('are built once', () => {
    const clouds = cloudsOf('clouds:\n  scaleway: {requestsPerSecond: 5}', ambient);
    expect(clouds.get('scaleway')).toBe(clouds.get('scaleway'));
    expect(clouds.problems()).toEqual([]);
  });

  it('list a bounded number of names for an unknown one', () => {
    const entries = Array.from({ length: 30 }, (_, n) => `  c${n + 10}: {provider: scaleway}`);
    const clouds = cloudsOf(`clouds:\n${entries.join('\n')}`);
    expect(() => clouds.get('constructor')).toThrow(
      /Unknown cloud "constructor"; this worker knows c10, .*c29 and 10 more\./,
    );
  });

  it('stay usable beside broken ones, which say where they are broken', () => {
    const yaml = [
      'clouds:',
      '  a: {provider: scalway}',
      '  b: {provider: scaleway, secretKey: hunter2}',
      '  c: {requestsPerSecond: 5}',
      '  d: {zone: fr-par-2}',
    ];
    const clouds = cloudsOf(yaml.join('\n'), ambient);
    expect(clouds.get('scaleway').provider).toBe('scaleway');
    expect(clouds.problems()).toEqual([
      expect.stringContaining('line 2: clouds.a.provider: must be one of openstack, scaleway'),
      expect.stringContaining('line 3: clouds.b.secretKey: is not a known key'),
      expect.stringContaining('line 4: clouds.c: no cloud of this name exists'),
      expect.stringContaining('line 5: clouds.d.zone: is not a known key'),
    ]);
    expect(clouds.problems().join()).not.toContain('hunter2');
  });

  it("stay usable beside another provider's broken file", () => {
    const clouds = cloudsOf('', { ...ambient, OS_CLIENT_CONFIG_FILE: fileWith('clouds: [') });
    expect(clouds.get('scaleway').provider).toBe('scaleway');
    expect(clouds.problems()).toEqual([expect.stringContaining('not valid YAML')]);
    expect(() => clouds.get('prod')).toThrow('not valid YAML');
  });

  it('share one rate limiter between two names of an endpoint, and report calls by name', async () => {
    const core = new Core();
    try {
      const onCall = jest.fn();
      const clouds = cloudsOf('clouds:\n  other: {provider: scaleway}', (await startScaleway(core)).env(), onCall);
      core.faults.inject({}, { kind: 'status', status: 429, headers: { 'retry-after': '60' } });
      await expect(clouds.get('scaleway').check({ purpose: 'act' })).rejects.toThrow('429');
      await expect(clouds.get('other').check({ purpose: 'act' })).rejects.toThrow('asked for a pause');
      expect(onCall.mock.calls).toEqual([['scaleway', expect.objectContaining({ status: 429 })]]);
    } finally {
      await core.close();
    }
  });
});
