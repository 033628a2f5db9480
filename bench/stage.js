const { fork, spawn } = require('node:child_process');
const { randomUUID } = require('node:crypto');
const { once } = require('node:events');
const { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { Client, Connection } = require('@temporalio/client');
const { until } = require('./measure');

/** The default budget would be what is measured, so the sandbox rows lift it. */
const SANDBOX_REQUESTS_PER_SECOND = 5000;
const TASK_QUEUE = 'rackhand';

/** What one row runs on: a Temporal dev server, and the processes that it starts. */
class Stage {
  folder = mkdtempSync(join(tmpdir(), 'rackhand-bench-'));
  /** The versions of what Rackhand was compared with, if anything. */
  peer;
  #cleanUps = [];
  #cloudEnv = {};
  #metricsUrl;

  constructor(dist, scale) {
    this.dist = dist;
    this.scale = scale;
  }

  async open(extraArgs = []) {
    const cli = await require(join(this.dist, 'dev', 'find-temporal.js')).findTemporal({ say: console.log });
    const metricsPort = await require(join(this.dist, 'dev', 'ports.js')).freePort();
    this.#metricsUrl = `http://127.0.0.1:${metricsPort}/metrics`;
    this.temporal = await require(join(this.dist, 'dev', 'temporal-server.js')).startTemporal({
      cli,
      extraArgs: ['--metrics-port', String(metricsPort), ...extraArgs],
    });
    this.onClose(() => this.temporal.stop('SIGKILL'));
    this.client = new Client({ connection: await Connection.connect({ address: this.temporal.address }) });
  }

  onClose(cleanUp) {
    this.#cleanUps.push(cleanUp);
  }

  async close() {
    while (this.#cleanUps.length > 0) await Promise.resolve().then(this.#cleanUps.pop()).catch(console.error);
    rmSync(this.folder, { recursive: true, force: true });
  }

  scaled(count, least = 2) {
    return Math.max(least, Math.round(count * this.scale));
  }

  /** Workers that start from now on get these variables, and none of the user's. */
  useCloud(env) {
    this.#cloudEnv = env;
  }

  /** Adds top-level keys to rackhand.yaml. */
  configure(settings) {
    for (const [key, value] of Object.entries(settings))
      appendFileSync(join(this.folder, 'rackhand.yaml'), `${key}: ${JSON.stringify(value)}\n`);
  }

  /** Returns a function that runs one of the commands in sandbox-process.js. */
  async startSandbox() {
    const child = fork(join(__dirname, 'sandbox-process.js'), [this.dist]);
    this.#adopt(child);
    const calls = new Map();
    child.on('message', ({ id, result, error }) => calls.get(id)(error ? Promise.reject(new Error(error)) : result));
    const sandbox = (command, ...args) =>
      new Promise((resolve) => {
        const id = randomUUID();
        calls.set(id, resolve);
        child.send({ id, command, args });
      });
    mkdirSync(join(this.folder, 'secrets', 'bmc'), { recursive: true });
    writeFileSync(join(this.folder, 'secrets', 'bmc', 'bench'), 'username: admin\npassword: sandbox-bmc-password\n');
    this.configure({ requestsPerSecond: SANDBOX_REQUESTS_PER_SECOND });
    this.useCloud({ ...(await sandbox('env')), RACKHAND_SECRETS_DIR: join(this.folder, 'secrets') });
    return sandbox;
  }

  /** Returns once the worker is polling. */
  async startWorker(script = join(this.dist, 'worker.js'), namespace = 'default') {
    const temporal = { TEMPORAL_ADDRESS: this.temporal.address, TEMPORAL_NAMESPACE: namespace };
    const env = { ...this.#cloudEnv, HOME: this.folder, ...temporal };
    const child = spawn(process.execPath, [script], { env, cwd: this.folder, stdio: ['ignore', 'pipe', 'pipe'] });
    const kill = this.#adopt(child);
    let output = '';
    const hear = (chunk) => (output += output.length < 100_000 ? chunk : '');
    child.stdout.on('data', hear);
    child.stderr.on('data', hear);
    await until('a worker', () => output.includes('RUNNING') || child.exitCode !== null, 10);
    if (child.exitCode !== null) throw new Error(`The worker exited:\n${output}`);
    return { pid: child.pid, kill };
  }

  /** With Rackhand's search attributes, whose changes are billed too. Returns the namespace's client. */
  async startBilledWorker(namespace) {
    const client = new Client({ connection: this.client.connection, namespace });
    await this.startWorker(undefined, namespace);
    await require(join(this.dist, 'runtime', 'search-attributes.js')).registerAttributes(client);
    return client;
  }

  start(workflow, input, { client = this.client, ...options } = {}) {
    const workflowId = `${workflow}-${input.serverId ?? randomUUID()}`;
    return client.workflow.start(workflow, { args: [input], workflowId, taskQueue: TASK_QUEUE, ...options });
  }

  async run(workflow, input, options) {
    return (await this.start(workflow, input, options)).result();
  }

  /** A figure for work that failed would mean nothing, so that throws. */
  async runFleet(input, members = input.operations.length) {
    const { succeeded, results } = await this.run('runFleet', input);
    if (succeeded !== members) throw new Error(`The fleet failed: ${JSON.stringify(results[0])}`);
  }

  /** The Temporal server's own count for a namespace that has done some work. */
  async actions(namespace) {
    const lines = (await (await fetch(this.#metricsUrl)).text()).split('\n');
    const counts = lines.filter((line) => line.startsWith('action{') && line.includes(`namespace="${namespace}"`));
    if (counts.length === 0) throw new Error('Temporal has no metric of Actions');
    return counts.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  async untilPhase(handle, wanted) {
    const isThere = async () => {
      const { phase, errorMessage } = await handle.query('status');
      if (errorMessage) throw new Error(`${handle.workflowId}: ${errorMessage}`);
      return phase === wanted;
    };
    await until(`${handle.workflowId} to be ${wanted}`, isThere, 1000);
  }

  async untilIdle() {
    const running = async () => (await this.client.workflow.count('ExecutionStatus = "Running"')).count;
    await until('all workflows to end', async () => (await running()) === 0);
  }

  /** Every run on the server, once all have ended. */
  async closedRuns() {
    await this.untilIdle();
    const runs = [];
    for await (const run of this.client.workflow.list({ pageSize: 1000 })) runs.push(run);
    return runs;
  }

  #adopt(child) {
    const exited = once(child, 'exit');
    const kill = () => (child.kill('SIGKILL'), exited);
    this.onClose(kill);
    return kill;
  }
}

const terminations = (ids) =>
  ids.map((serverId) => ({ workflow: 'terminateServer', input: { cloud: 'openstack', serverId } }));

module.exports = { Stage, terminations };
