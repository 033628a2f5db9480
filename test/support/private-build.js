const { execFileSync, spawnSync } = require('node:child_process');
const { copyFileSync, cpSync } = require('node:fs');
const { join } = require('node:path');

const root = join(__dirname, '..', '..');

/** Puts a build of today's sources in `folder`, away from dist/ where a worker may be running, and returns its path. */
exports.buildIn = (folder) => {
  const dist = join(folder, 'dist');
  copyFileSync(join(root, 'package.json'), join(folder, 'package.json'));
  if (spawnSync(process.execPath, [join(root, 'scripts', 'build.js'), '--is-current']).status === 0) {
    cpSync(join(root, 'dist'), dist, { recursive: true });
    return dist;
  }
  const node = (...args) => execFileSync(process.execPath, args, { cwd: root, stdio: 'inherit' });
  const flags = ['--noCheck', '--declaration', 'false', '--tsBuildInfoFile', join(folder, 'tsbuildinfo')];
  node(require.resolve('typescript/bin/tsc'), '--outDir', dist, ...flags);
  node(join(dist, 'build', 'bundle.js'));
  return dist;
};
