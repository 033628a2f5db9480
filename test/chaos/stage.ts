import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, renameSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client } from '@temporalio/client';
import { startTemporal, type TemporalServer } from '../../src/dev/temporal-server';
import { ledgerIdFor } from '../../src/model/stored/ledger';
import { lockIdFor } from '../../src/model/stored/lock';
import { Clouds } from '../../src/providers/registry';
import { type Sandbox, startSandbox } from '../../src/sandbox';
import { connectUntil } from '../support/connection';
import { removeFolder } from '../support/remove-folder';
import { startReceiver } from '../support/webhook-receiver';
import { startWorkerProcess, type WorkerProcess } from '../support/worker-process';
import { startAlertmanager } from './alertmanager';
import { CHECKS, FAILING, LEAVE, RETURN, startGuests } from './guests';
import type { Random } from './random';
import type { Site } from './stories/story';

export const TASK_QUEUE = 'chaos';
export const BMC_LOGIN = { username: 'operator', password: 'chaos-bmc-password' };
export const PROTECTED_PREFIX = 'keep-';
export const WEBHOOKS = ['outer', 'inner'];
/** The edition of a command that was redefined after a plan had been read. */
export const EDITED = 'edited';
/** Far fewer than run at once, so that the worker keeps replaying. */
const SMALL_CACHE = 12;
const USER_DATA_SECRET = 'chaos-user-data-join-token';
/** Long enough for polls to see passing states, and for writes to overlap if nothing kept them apart. */
const SANDBOX_DELAY_MS = 60;
/** Longer than a heartbeat timeout, so the frozen worker wakes with work that another has been given. */
const FROZEN_MS = 8000;
/**
 * The SDK's 5 s limit on workflow code cuts off a task that a freeze has held up. Node may then exit, or the SDK may,
 * having sent that task's commands with a query's answer.
 */
const CUT_OFF_BY_FREEZE = /async hook stack has become corrupted|legacy query response along with[^]*TMPRL1101/;

/** What one round runs on, shared with no other: a Temporal server with a database file, workers, a sandbox and a receiver. */
export class Stage {
  sandbox!: Sandbox;
  receiver!: Awaited<ReturnType<typeof startReceiver>>;
  client!: Client;
  /** Workers that ended without being killed. */
  readonly crashes: string[] = [];
  private readonly folder = mkdtempSync(join(tmpdir(), 'rackhand-chaos-'));
  private readonly workers: WorkerProcess[] = [];
  private readonly alive = new Set<WorkerProcess>();
  private readonly frozen = new Set<WorkerProcess>();
  readonly replacements: Promise<void>[] = [];
  private temporal?: TemporalServer;
  private env: Record<string, string> = {};
  private clouds!: Clouds;
  private guests!: Awaited<ReturnType<typeof startGuests>>;
  private alertmanagerUrl = '';
  private sites: Site[] = [];
  private isClosed = false;
  private readonly edited = new Set<string>();

  constructor(
    private readonly cli: string,
    private readonly dist: string,
  ) {}

  /** The plan fills the sandbox after this, and before `open`. */
  async build(random: Random) {
    this.sandbox = await startSandbox({ delayMs: SANDBOX_DELAY_MS });
    this.guests = await startGuests(this.sandbox, random);
    this.alertmanagerUrl = await startAlertmanager(this.sandbox);
    this.receiver = await startReceiver();
  }

  async open(sites: Site[], workers: { hasSmallCache?: boolean }[]) {
    this.sites = sites;
    this.writeSettings();
    const address = await this.startServer();
    this.client = new Client({ connection: await connectUntil(() => this.isClosed, address) });
    const files = {
      'clouds.yaml': this.sandbox.openstack.cloudsYaml(),
      kubeconfig: this.sandbox.kubernetes.kubeconfig(),
      'secrets/bmc/rack': JSON.stringify(BMC_LOGIN),
      'secrets/user-data/join': `#cloud-config\ntoken: ${USER_DATA_SECRET}\n`,
    };
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.folder, path)), { recursive: true });
      writeFileSync(join(this.folder, path), text);
    }
    this.env = {
      ...this.sandbox.env(),
      HOME: this.folder,
      KUBECONFIG: join(this.folder, 'kubeconfig'),
      OS_CLIENT_CONFIG_FILE: join(this.folder, 'clouds.yaml'),
      RACKHAND_CONFIG: join(this.folder, 'rackhand.yaml'),
      RACKHAND_SECRETS_DIR: join(this.folder, 'secrets'),
      TEMPORAL_ADDRESS: address,
      TEMPORAL_TASK_QUEUE: TASK_QUEUE,
    };
    this.clouds = new Clouds(this.env, { onCall: () => undefined });
    await Promise.all(workers.map(({ hasSmallCache }) => this.startWorker(hasSmallCache)));
  }

  /** Runs the real `rackhand`, and returns what it printed. */
  async command(...words: string[]) {
    const options = { env: this.env, cwd: this.folder };
    return (await promisify(execFile)(process.execPath, [join(this.dist, 'cli', 'main.js'), ...words], options)).stdout;
  }

  editCommand(name: string) {
    this.edited.add(name);
    this.writeSettings();
  }

  async close() {
    this.isClosed = true;
    await Promise.all(this.replacements);
    await Promise.all([...this.alive].map((worker) => this.kill(worker)));
    await this.temporal?.stop('SIGKILL');
    await this.sandbox?.close();
    this.receiver?.close();
    await this.client?.connection.close();
    await removeFolder(this.folder);
  }

  /** `kill -9` of the oldest worker, which a new one replaces. */
  async killWorker(meanwhile: () => Promise<unknown>) {
    const [oldest] = this.alive;
    if (oldest) await this.kill(oldest);
    await Promise.all([this.startWorker(), meanwhile()]);
  }

  async freezeWorker() {
    const [oldest] = this.alive;
    if (!oldest) return;
    this.frozen.add(oldest);
    void oldest.stop('SIGSTOP');
    await sleep(FROZEN_MS);
    void oldest.stop('SIGCONT');
  }

  /** `kill -9` of the server, which comes back from its database. */
  async restartServer() {
    const { address } = this.temporal!;
    await this.temporal!.stop('SIGKILL');
    const again = await this.startServer(Number(address.split(':')[1]));
    if (again !== address) throw new Error(`Another program took ${address} while Temporal restarted.`);
  }

  lockId(cloud: string, id: string) {
    return lockIdFor('lock', this.clouds.get(cloud).scope, id);
  }

  ledgerId(cloud: string) {
    return ledgerIdFor(this.clouds.get(cloud).scope);
  }

  logs() {
    return this.workers.map((worker) => worker.output()).join('\n');
  }

  secrets() {
    const { openstack, scaleway, maas, equinixMetal } = this.sandbox;
    const { users, applicationCredential } = openstack.keystone;
    return [
      BMC_LOGIN.password,
      USER_DATA_SECRET,
      users.demo.password,
      applicationCredential.secret,
      ...openstack.keystone.issuedTokens(),
      scaleway.secretKey,
      maas.admin.apiKey.split(':')[2]!,
      equinixMetal.token,
      'sandbox-root-password',
    ];
  }

  private writeSettings() {
    const { guests, sites } = this;
    const each = (names: string[], entry: (name: string) => object) =>
      Object.fromEntries(names.map((name) => [name, entry(name)]));
    const commands = ['upgrade', FAILING, LEAVE, RETURN, ...sites.map(({ name }) => name)];
    const policies = sites.flatMap(({ name, policy }) => (policy ? [[name, policy]] : []));
    const settings = {
      requestsPerSecond: 5000,
      protected: [{ name: `${PROTECTED_PREFIX}*` }],
      webhooks: each(WEBHOOKS, (name) => ({ url: `${this.receiver.url}/${name}` })),
      commands: each(commands, (name) => guests.command(name, this.edited.has(name) ? EDITED : 'first')),
      checks: each(CHECKS, guests.check),
      alertmanagers: { main: { url: this.alertmanagerUrl } },
      policies: policies.length > 0 ? Object.fromEntries(policies) : undefined,
    };
    const path = join(this.folder, 'rackhand.yaml');
    writeFileSync(`${path}.new`, JSON.stringify(settings));
    renameSync(`${path}.new`, path);
  }

  private async startServer(port?: number) {
    // The machine stays up, so a write that the kernel holds is safe.
    const extraArgs = ['--sqlite-pragma', 'synchronous=OFF', '--sqlite-pragma', 'journal_mode=WAL'];
    this.temporal = await startTemporal({ cli: this.cli, port, dbFile: join(this.folder, 'temporal.db'), extraArgs });
    return this.temporal.address;
  }

  private async startWorker(hasSmallCache = false) {
    const env = {
      ...this.env,
      NODE_OPTIONS: `--require ${JSON.stringify(join(__dirname, 'preload.js'))}`,
      CHAOS_CACHED_WORKFLOWS: hasSmallCache ? String(SMALL_CACHE) : '',
    };
    const worker = await startWorkerProcess(this.dist, env, this.folder);
    this.workers.push(worker);
    this.alive.add(worker);
    void worker.exited.then((code) => {
      if (!this.alive.delete(worker)) return;
      const isExcused = this.frozen.has(worker) && CUT_OFF_BY_FREEZE.test(worker.output());
      if (isExcused) this.replacements.push(this.startWorker());
      else this.crashes.push(`exit code ${code}: ${worker.output().slice(-1000)}`);
    });
  }

  private kill(worker: WorkerProcess) {
    this.alive.delete(worker);
    return worker.stop('SIGKILL');
  }
}
