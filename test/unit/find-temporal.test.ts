import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { findTemporal } from '../../src/dev/find-temporal';

let folder: string;
beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'rackhand-test-'))));
afterEach(() => rmSync(folder, { recursive: true }));

function program(path: string, script = '') {
  const file = join(folder, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`);
  chmodSync(file, 0o755);
  return file;
}

const workingMicromamba = () => program('bin/micromamba', 'mkdir -p "$5/bin" && cp "$0" "$5/bin/temporal"');
const brokenMicromamba = () => program('bin/micromamba', 'echo "nothing provides it" >&2; exit 1');
const offline = () => Promise.reject(new Error('no network'));
const online = async () => void program('cache/temporal-download/temporal-1');

function find(env = {}, download: () => Promise<void> = offline) {
  return findTemporal({ env: { PATH: join(folder, 'bin'), ...env }, cacheDir: join(folder, 'cache'), download });
}

test('prefers the setting, then PATH, then the cache, to fetching', async () => {
  workingMicromamba();
  const cached = program('cache/temporal-download/temporal-1');
  expect(await find()).toBe(cached);
  const onPath = program('bin/temporal');
  expect(await find()).toBe(onPath);
  const named = program('elsewhere/cli');
  expect(await find({ RACKHAND_TEMPORAL_CLI: named })).toBe(named);
});

test('refuses a setting that names no program, instead of using another', async () => {
  program('bin/temporal');
  await expect(find({ RACKHAND_TEMPORAL_CLI: folder })).rejects.toThrow(/RACKHAND_TEMPORAL_CLI .* not a program/);
});

test('fetches from conda-forge before it downloads', async () => {
  workingMicromamba();
  expect(await find({}, online)).toBe(join(folder, 'cache/temporal-conda/bin/temporal'));
});

test('downloads when micromamba fails, and ignores half a download', async () => {
  brokenMicromamba();
  program('cache/temporal-download/temporal-0.downloading');
  expect(await find({}, online)).toBe(join(folder, 'cache/temporal-download/temporal-1'));
});

test('says what it tried and how to install the CLI when all fails', async () => {
  brokenMicromamba();
  await expect(find()).rejects.toThrow(/conda-forge: nothing provides it.*download: no network.*Install it/);
});
