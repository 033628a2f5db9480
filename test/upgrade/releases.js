// The build of each release, by its version. Running this file makes them ahead of the tests.
const { execFileSync } = require('node:child_process');
const { existsSync, mkdirSync, mkdtempSync, renameSync } = require('node:fs');
const { join } = require('node:path');

/** A shallow clone lacks these commits. */
const releases = { '0.1.0': '2acfe65', '0.2.0': 'd42b0e0' };
const root = join(__dirname, '..', '..');

/** Builds a release once, on the dependencies of its own lock file. Only a finished build gets the folder's name. */
function distOf(commit) {
  const folder = join(root, '.cache', 'releases', commit);
  if (!existsSync(folder)) {
    mkdirSync(join(folder, '..'), { recursive: true });
    const cwd = mkdtempSync(`${folder}-`);
    const run = (command, ...args) => execFileSync(command, args, { cwd, stdio: 'inherit' });
    const sources = ['src', 'package.json', 'package-lock.json', 'tsconfig.json'];
    run('git', '-C', root, 'archive', '--output', join(cwd, 'sources.tar'), commit, ...sources);
    run('tar', '-xf', 'sources.tar');
    run('npm', 'ci', '--prefix', cwd, '--omit=dev', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund');
    run(process.execPath, require.resolve('typescript/bin/tsc'), '--noCheck', '--declaration', 'false');
    run(process.execPath, join('dist', 'build', 'bundle.js'));
    renameSync(cwd, folder);
  }
  return join(folder, 'dist');
}

module.exports = Object.fromEntries(Object.entries(releases).map(([release, commit]) => [release, distOf(commit)]));
