const { execFileSync } = require('node:child_process');
const { existsSync, mkdirSync, mkdtempSync, renameSync } = require('node:fs');
const { join } = require('node:path');
const setUpTemporal = require('../support/global-setup');

/** Release 0.1.0. A shallow clone lacks it. */
const COMMIT = '2acfe65';
const root = join(__dirname, '..', '..');

/** Builds the release's own sources, with today's node_modules. Only a finished build gets the folder's name. */
function buildRelease(folder) {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const cwd = mkdtempSync(`${folder}-`);
  const run = (command, ...args) => execFileSync(command, args, { cwd, stdio: 'inherit' });
  run(
    'git',
    '-C',
    root,
    'archive',
    '--output',
    join(cwd, 'sources.tar'),
    COMMIT,
    'src',
    'package.json',
    'tsconfig.json',
  );
  run('tar', '-xf', 'sources.tar');
  run(process.execPath, require.resolve('typescript/bin/tsc'), '--noCheck', '--declaration', 'false');
  run(process.execPath, join('dist', 'build', 'bundle.js'));
  renameSync(cwd, folder);
}

module.exports = async () => {
  const folder = join(root, '.cache', `release-${COMMIT}`);
  if (!existsSync(folder)) buildRelease(folder);
  process.env.RACKHAND_TEST_RELEASED_DIST = join(folder, 'dist');
  await setUpTemporal();
};
