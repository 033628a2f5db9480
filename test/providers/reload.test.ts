import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkClouds } from '../../src/providers/check';
import { Clouds } from '../../src/providers/registry';
import { Core } from '../../src/sandbox/core';
import { startOpenStack } from '../../src/sandbox/openstack';
import { startScaleway } from '../../src/sandbox/scaleway';
import { folderWith } from '../config/scratch';

let core: Core;
beforeEach(() => void (core = new Core()));
afterEach(() => core.close());

function workerWith(files: Record<string, string>) {
  const HOME = folderWith({ 'rackhand.yaml': '', ...files });
  const path = (name: string) => join(HOME, name);
  const onReload = jest.fn();
  const env = { HOME, RACKHAND_CONFIG: path('rackhand.yaml'), OS_CLIENT_CONFIG_FILE: path('clouds.yaml') };
  const clouds = new Clouds(env, { onCall() {}, onReload });
  /** By a rename, which shows however coarse the file system's clock is. */
  const save = (name: string, content: string) => {
    writeFileSync(path('next'), content);
    renameSync(path('next'), path(name));
  };
  return { clouds, onReload, path, save, check: (name: string) => clouds.get(name).check({ purpose: 'act' }) };
}

describe('a changed rackhand.yaml', () => {
  it('is in force from its next use', () => {
    const { clouds, path } = workerWith({ 'rackhand.yaml': 'protected: [a]' });
    writeFileSync(path('rackhand.yaml'), 'protected: [db-1]');
    expect([clouds.protections.hasId('a'), clouds.protections.hasId('db-1')]).toEqual([false, true]);
  });

  it('fails the check of a single cloud while it is not in force', async () => {
    const { clouds, save } = workerWith({ 'rackhand.yaml': 'protected: [a]' });
    save('rackhand.yaml', 'protected: [a');
    expect(await checkClouds(clouds, ['site'])).toContainEqual([
      'FAIL',
      'Configuration',
      expect.stringContaining('rackhand.yaml is not in force'),
    ]);
  });

  it('is followed through a link that is turned', () => {
    const { clouds, path } = workerWith({ one: 'protected: [a]', two: 'protected: [b]' });
    for (const [target, id] of Object.entries({ one: 'a', two: 'b' })) {
      symlinkSync(target, path('link'));
      renameSync(path('link'), path('rackhand.yaml'));
      expect(clouds.protections.hasId(id)).toBe(true);
    }
  });

  it.each([
    ['broken', 'protected: [a', 'not valid YAML'],
    ['emptied', '', 'is empty'],
    ['cut short', '# Production\n', 'has no keys'],
    ['deleted', undefined, 'does not exist'],
  ])('keeps the last good one while it is %s, and says so', (_, content, cause) => {
    const { clouds, onReload, path, save } = workerWith({ 'rackhand.yaml': 'protected: [a]' });
    if (content === undefined) rmSync(path('rackhand.yaml'));
    else save('rackhand.yaml', content);
    expect(clouds.protections.hasId('a')).toBe(true);
    expect(clouds.problems()).toEqual([expect.stringMatching(`rackhand.yaml is not in force.*${cause}`)]);
    expect(onReload.mock.calls).toEqual([[false, clouds.problems()[0]]]);

    save('rackhand.yaml', 'version: 1');
    expect([clouds.protections.hasId('a'), clouds.problems()]).toEqual([false, []]);
  });
});

describe('changed credentials', () => {
  async function openStack(password?: string) {
    const entry = (await startOpenStack(core, { keystone: { regions: ['one', 'two'] } })).clouds().sandbox!;
    const file = (auth = {}, rest = {}) =>
      JSON.stringify({ clouds: { site: { ...entry, ...rest, auth: { ...entry.auth, ...auth } } } });
    return { file, ...workerWith({ 'clouds.yaml': file(password && { password }) }) };
  }

  it('are used at once, even right after a refused login', async () => {
    const { check, file, save } = await openStack('the-old-password');
    await expect(check('site')).rejects.toMatchObject({ type: 'Unauthorized' });
    save('clouds.yaml', file());
    expect(await check('site')).toContain('Nova');
  });

  it('make a refusal of the old ones a call to try again', async () => {
    const { SCW_API_URL, SCW_SECRET_KEY } = (await startScaleway(core)).env();
    const { check, save } = workerWith({
      'rackhand.yaml': `clouds: {a: {provider: scaleway, apiUrl: "${SCW_API_URL}", secretKeyFile: key}}`,
      key: 'the-old-key',
    });
    const underWay = check('a');
    save('key', SCW_SECRET_KEY!);
    await expect(underWay).rejects.toMatchObject({ name: 'CallFailure', options: { harmless: true } });
    expect(await check('a')).toContain('Scaleway');
  });

  it('leave the last good ones in force while their file is broken', async () => {
    const { check, clouds, save } = await openStack();
    clouds.get('site');
    save('clouds.yaml', 'clouds: [');
    expect(await check('site')).toContain('Nova');
    expect(clouds.unappliedChanges()).toEqual([expect.stringMatching(/"site" is not in force.*not valid YAML/)]);
  });

  it.each([
    [{ project_name: 'other' }, {}],
    [{}, { region_name: 'two' }],
  ])('do not move a cloud that has answered (%j, %j)', async (auth, rest) => {
    const { check, clouds, file, save } = await openStack();
    const reached = await check('site');
    save('clouds.yaml', file(auth, rest));
    expect(await check('site')).toBe(reached);
    expect(clouds.unappliedChanges()).toEqual([expect.stringContaining('Restart the worker')]);
  });

  it('may correct the place of a cloud that never has', async () => {
    const { check, file, save } = await openStack('the-old-password');
    await expect(check('site')).rejects.toThrow('401');
    save('clouds.yaml', file({}, { region_name: 'two' }));
    expect(await check('site')).toContain('in two');
  });
});
