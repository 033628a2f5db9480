// What can be checked without a container engine: the alert rules, the Compose file, and the Dockerfile's steps in a
// scratch folder.
const assert = require('node:assert/strict');
const { execFileSync, execSync, spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { basename, join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const yaml = require('yaml');

const root = join(__dirname, '..');
const read = (name) => readFileSync(join(root, name), 'utf8');

function checkAlerts() {
  execFileSync('promtool', ['test', 'rules', 'alerts.test.yaml'], {
    cwd: join(root, 'deploy/prometheus'),
    stdio: 'inherit',
  });
}

function checkCompose() {
  const args = ['--profile', 'sandbox', 'config', '--format', 'json'];
  const { services } = JSON.parse(execFileSync('docker-compose', args, { cwd: root }));
  for (const [name, { image, build, ports = [], volumes = [] }] of Object.entries(services)) {
    assert(build || /:\d+\.\d+/.test(image), `${name} has no pinned image`);
    for (const port of ports) assert.equal(port.host_ip, '127.0.0.1', `${name} publishes a port beyond loopback`);
    for (const { type, source } of volumes) assert(type !== 'bind' || existsSync(source), `${name} lacks ${source}`);
  }
  console.log(`docker-compose.yml is valid: ${Object.keys(services).join(', ')}`);
  return services;
}

/** Each stage gets a folder for its root. Steps that change the base system are left out. */
function replayDockerfile(scratch) {
  const context = read('.dockerignore').match(/(?<=^!).+/gm);
  const instructions = read('Dockerfile')
    .replace(/\\\n/g, ' ')
    .matchAll(/^([A-Z]+) (.*)/gm);
  let image;
  for (const [line, instruction, rest] of instructions) {
    const words = rest.split(/\s+/);
    if (instruction === 'FROM') image = { root: join(scratch, words[2] ?? 'image'), env: {} };
    else if (instruction === 'WORKDIR') mkdirSync((image.cwd = join(image.root, rest)), { recursive: true });
    else if (instruction === 'USER') image.user = rest;
    else if (instruction === 'ENV') Object.assign(image.env, Object.fromEntries(words.map((word) => word.split('='))));
    else if (instruction === 'HEALTHCHECK') image.healthcheck = JSON.parse(rest.slice(rest.indexOf('[')));
    else if (instruction === 'RUN' && rest.startsWith('apt-get')) console.log(`Not run: ${line}`);
    else if (instruction === 'RUN') execSync(rest, { cwd: image.cwd, stdio: 'inherit' });
    else if (instruction === 'COPY') {
      const stage = words[0].startsWith('--from=') && words.shift().slice('--from='.length);
      const target = words.pop();
      for (const source of words) {
        assert(stage || context.includes(source), `.dockerignore hides ${source}`);
        const to = join(image.cwd, target, target.endsWith('/') ? basename(source) : '');
        cpSync(join(stage ? join(scratch, stage) : root, source), to, { recursive: true, verbatimSymlinks: true });
      }
    } else assert(['ARG', 'ENTRYPOINT', 'CMD'].includes(instruction), `${instruction} cannot be replayed`);
  }
  rmSync(join(scratch, 'build'), { recursive: true });
  assert.match(image.user, /^[1-9]/, 'the image runs as root');
  return image;
}

function dynamicConfigFlags() {
  const settings = Object.entries(yaml.parse(read('deploy/temporal/dynamic-config.yaml')));
  return settings.flatMap(([key, [{ value }]]) => ['--dynamic-config-value', `${key}=${JSON.stringify(value)}`]);
}

/** Plays Compose's jobs and its sandbox profile on a dev server, from the image's files alone. */
async function rehearse(image, services, scratch) {
  const dist = join(image.root, 'opt/rackhand/dist');
  const { findTemporal } = require(join(dist, 'dev/find-temporal.js'));
  const { startTemporal } = require(join(dist, 'dev/temporal-server.js'));
  const { freePort } = require(join(dist, 'dev/ports.js'));
  const cli = await findTemporal();
  const temporal = await startTemporal({ cli, extraArgs: dynamicConfigFlags() });
  const place = { TEMPORAL_ADDRESS: temporal.address, TEMPORAL_NAMESPACE: 'rehearsal' };
  const env = { PATH: process.env.PATH, HOME: scratch, ...image.env, ...place };
  const options = { cwd: image.cwd, env, stdio: 'inherit' };
  const rackhand = join(dist, 'cli/main.js');
  const children = [];

  async function startHealthy(program, ...args) {
    const own = { ...options, env: { ...env, RACKHAND_HEALTH_ADDRESS: String(await freePort()) }, stdio: 'ignore' };
    const [check, ...checkArgs] = image.healthcheck;
    assert.notEqual(spawnSync(check, checkArgs, own).status, 0, 'the health check passes with nothing running');
    const child = spawn(program, args, { ...own, stdio: ['ignore', 'ignore', 'inherit'] });
    children.push(child);
    for (let tries = 0; spawnSync(check, checkArgs, own).status !== 0; await sleep(500)) {
      assert(++tries < 120 && child.exitCode === null, `${args.join(' ')} did not become healthy`);
    }
    return child;
  }

  try {
    const { RETENTION } = services['temporal-namespace'].environment;
    execFileSync('sh', [join(root, 'deploy/temporal/namespace.sh')], { ...options, env: { ...env, RETENTION } });
    const described = execFileSync(cli, ['operator', 'namespace', 'describe', '-n', 'rehearsal'], { env });
    assert.match(String(described), /Retention.*720h/);
    execFileSync(rackhand, services.setup.command, options);
    const shared = join(image.root, 'var/lib/rackhand');
    await startHealthy(rackhand, 'sandbox', '--dir', shared);
    const entrypoint = services['sandbox-worker'].entrypoint.map((word) =>
      word.replace(/(?<=^|=)\//, `${image.root}/`),
    );
    const worker = await startHealthy(...entrypoint);
    const run = (type, input) => {
      const start = ['workflow', 'start', '-t', 'sandbox', '--type', type, '-w', type, '-i', JSON.stringify(input)];
      execFileSync(cli, start, { ...options, stdio: 'ignore' });
      return String(spawnSync(rackhand, ['watch', type], { ...options, stdio: 'pipe' }).stdout);
    };
    assert.match(run('deprovisionHost', { cloud: 'sandbox', hostId: 'node-2', timeout: '2m' }), /^completed/m);
    const longKey = { cloud: 'maas', image: 'jammy', constraints: {}, idempotencyKey: 'é'.repeat(130), timeout: '1m' };
    assert.match(run('provisionHost', longKey), /^failed: InvalidInput: .*too long for this Temporal server/m);
    execFileSync(rackhand, ['check', '--task-queue', 'sandbox'], options);
    worker.kill('SIGTERM');
    assert.deepEqual(await once(worker, 'exit'), [0, null]);
  } finally {
    for (const child of children) child.kill('SIGKILL');
    await temporal.stop('SIGKILL');
  }
}

async function main() {
  checkAlerts();
  const services = checkCompose();
  const scratch = mkdtempSync(join(tmpdir(), 'rackhand-image-'));
  try {
    await rehearse(replayDockerfile(scratch), services, scratch);
    console.log("The Dockerfile's steps give a worker that works.");
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

void main();
