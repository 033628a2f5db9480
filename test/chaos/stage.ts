import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { startTemporal, type TemporalServer } from '../../src/dev/temporal-server';
import { lockIdFor } from '../../src/model/stored/lock';
import { Clouds } from '../../src/providers/registry';
import { type Sandbox, startSandbox } from '../../src/sandbox';
import { startReceiver } from '../support/webhook-receiver';
import { startWorkerProcess, type WorkerProcess } from '../support/worker-process';

export const TASK_QUEUE = 'chaos';
export const BMC_LOGIN = { username: 'operator', password: 'chaos-bmc-password' };
export const PROTECTED_PREFIX = 'keep-';
export const WEBHOOKS = ['outer', 'inner'];
const USER_DATA_SECRET = 'chaos-user-data-join-token';
/** Long enough for polls to see passing states, and for writes to overlap if nothing kept them apart. */
const SANDBOX_DELAY_MS = 60;
/** Longer than a heartbeat timeout, so the frozen worker wakes with work that another has been given. */
const FROZEN_MS = 8000;
/** Node may exit with this when the SDK's 5 s limit on workflow code cuts off a task that a freeze has held up. */
const CUT_OFF_BY_FREEZE = 'async hook stack has become corrupted';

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

  constructor(
    private readonly cli: string,
    private readonly dist: string,
  ) {}

  async open(workers: number) {
    this.sandbox = await startSandbox({ delayMs: SANDBOX_DELAY_MS });
    this.receiver = await startReceiver();
    const address = await this.startServer();
    this.client = new Client({ connection: await Connection.connect({ address }) });
    const files = {
      'clouds.yaml': this.sandbox.openstack.cloudsYaml(),
      'rackhand.yaml': JSON.stringify({
        requestsPerSecond: 5000,
        protected: [{ name: `${PROTECTED_PREFIX}*` }],
        webhooks: Object.fromEntries(WEBHOOKS.map((name) => [name, { url: `${this.receiver.url}/${name}` }])),
      }),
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
      NODE_OPTIONS: `--require ${JSON.stringify(join(__dirname, 'tag-requests.js'))}`,
      OS_CLIENT_CONFIG_FILE: join(this.folder, 'clouds.yaml'),
      RACKHAND_CONFIG: join(this.folder, 'rackhand.yaml'),
      RACKHAND_SECRETS_DIR: join(this.folder, 'secrets'),
      TEMPORAL_ADDRESS: address,
      TEMPORAL_TASK_QUEUE: TASK_QUEUE,
    };
    this.clouds = new Clouds(this.env, { onCall: () => undefined });
    await Promise.all(Array.from({ length: workers }, () => this.startWorker()));
  }

  async close() {
    await Promise.all(this.replacements);
    await Promise.all([...this.alive].map((worker) => this.kill(worker)));
    await this.temporal?.stop('SIGKILL');
    await this.sandbox?.close();
    this.receiver?.close();
    await this.client?.connection.close();
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** `kill -9` of the oldest worker, which a new one replaces. */
  async killWorker() {
    const [oldest] = this.alive;
    if (oldest) await this.kill(oldest);
    await this.startWorker();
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

  private async startServer(port?: number) {
    // The machine stays up, so a write that the kernel holds is safe.
    const extraArgs = ['--sqlite-pragma', 'synchronous=OFF', '--sqlite-pragma', 'journal_mode=WAL'];
    this.temporal = await startTemporal({ cli: this.cli, port, dbFile: join(this.folder, 'temporal.db'), extraArgs });
    return this.temporal.address;
  }

  private async startWorker() {
    const worker = await startWorkerProcess(this.dist, this.env, this.folder);
    this.workers.push(worker);
    this.alive.add(worker);
    void worker.exited.then((code) => {
      if (!this.alive.delete(worker)) return;
      const isExcused = this.frozen.has(worker) && worker.output().includes(CUT_OFF_BY_FREEZE);
      if (isExcused) this.replacements.push(this.startWorker());
      else this.crashes.push(`exit code ${code}: ${worker.output().slice(-1000)}`);
    });
  }

  private kill(worker: WorkerProcess) {
    this.alive.delete(worker);
    return worker.stop('SIGKILL');
  }
}
