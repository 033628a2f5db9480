// Builds dist/ from nothing, so that no output of a removed source file survives.
// With --if-stale, it leaves a dist/ alone that was built from exactly these sources.
// With --is-current, it only says by its exit code whether that is so.
const { spawnSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');

const STAMP = join('dist', '.sources');

function fingerprint() {
  const sources = readdirSync('src', { recursive: true }).map((name) => join('src', name));
  const paths = [...sources.sort(), 'package.json', 'package-lock.json', 'tsconfig.json'];
  const hash = createHash('sha256');
  for (const path of paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())) {
    hash.update(`${path}\0`).update(readFileSync(path));
  }
  return hash.digest('hex');
}

function node(...args) {
  const { status } = spawnSync(process.execPath, args, { stdio: ['ignore', process.stderr, process.stderr] });
  if (status !== 0) process.exit(status ?? 1);
}

process.chdir(join(__dirname, '..'));
const sources = fingerprint();
const isCurrent = existsSync(STAMP) && readFileSync(STAMP, 'utf8') === sources;

if (process.argv.includes('--is-current')) process.exit(isCurrent ? 0 : 1);
if (!(isCurrent && process.argv.includes('--if-stale'))) {
  console.error('Building Rackhand');
  rmSync('dist', { recursive: true, force: true });
  node(require.resolve('typescript/bin/tsc'), '--incremental', 'false', '--tsBuildInfoFile', 'null');
  node(join('dist', 'build', 'bundle.js'));
  node(join('dist', 'build', 'schemas.js'));
  chmodSync(join('dist', 'cli', 'main.js'), 0o755);
  writeFileSync(STAMP, sources);
}
