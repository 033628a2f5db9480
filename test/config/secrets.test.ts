import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scrub } from '../../src/config/redaction';
import { secretsIn } from '../../src/config/secrets';
import { folderWith } from './scratch';

const invalid = (message: string) => ({ type: 'InvalidInput', message: expect.stringContaining(message) });

describe('secrets', () => {
  it('are read at each use, as typed, and scrubbed from then on', async () => {
    const dir = folderWith({ 'bmc/a': 'username: root\npassword: 00123400' });
    const secrets = secretsIn(dir);
    expect(await secrets.bmc('a')).toEqual({ username: 'root', password: '00123400' });
    writeFileSync(join(dir, 'bmc/a'), '{"username": "root", "password": "corrected!"}');
    expect((await secrets.bmc('a')).password).toBe('corrected!');
    expect(scrub('00123400 corrected!')).toBe('[redacted] [redacted]');
  });

  it("follow Kubernetes' links", async () => {
    const dir = folderWith({ '..2026_01/user-data/web': 'whole folder', 'own/user-data/..2026_01/web': 'own mount' });
    symlinkSync('..2026_01', join(dir, '..data'));
    symlinkSync('..data/user-data', join(dir, 'user-data'));
    symlinkSync('..2026_01', join(dir, 'own/user-data/..data'));
    symlinkSync('..data/web', join(dir, 'own/user-data/web'));
    expect(await secretsIn(dir).userData('web')).toBe('whole folder');
    expect(await secretsIn(join(dir, 'own')).userData('web')).toBe('own mount');
  });

  it.each([
    ['../bmc/a', 'no slash or leading dot'],
    ['..', 'no slash or leading dot'],
    ['to-bmc', 'leads out of its folder'],
    ['to-outside', 'leads out of its folder'],
    ['missing', 'no such file'],
    ['huge', 'larger than'],
  ])('refuse the user data %s', async (name, cause) => {
    const dir = folderWith({ outside: 'x', 'in/bmc/a': 'x', 'in/user-data/huge': 'x'.repeat(2 ** 20 + 1) });
    symlinkSync('../bmc/a', join(dir, 'in/user-data/to-bmc'));
    symlinkSync('../../outside', join(dir, 'in/user-data/to-outside'));
    await expect(secretsIn(join(dir, 'in')).userData(name)).rejects.toMatchObject(invalid(cause));
  });

  it('say what is missing', async () => {
    await expect(secretsIn(undefined).bmc('a')).rejects.toMatchObject(invalid('RACKHAND_SECRETS_DIR is not set'));
    const secrets = secretsIn(folderWith({ 'bmc/a': 'username: root' }));
    await expect(secrets.bmc('a')).rejects.toMatchObject(invalid('password: is missing'));
  });
});
