import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Core } from '../../src/sandbox/core';
import { type Maas, type Machine, type MachineSpec, startMaas } from '../../src/sandbox/maas';
import type { RawReply } from '../support/openstack-api';
import type { Operation } from '../../src/sandbox/maas/model';

// Sends every recorded request to the simulator and compares the answers. Only the pace is taken from the recording:
// a machine's work is held, and let go one stage at a time when a recorded read shows that it had moved on.

const RECORDED = join(__dirname, '../../../shared/recorded/maas-region');
const API = '/MAAS/api/2.0/';
const PASSWORD = 'REPLACED-PASSWORD-1';
const WORK: Record<string, Operation> = {
  Commissioning: 'commission',
  Testing: 'test',
  Deploying: 'deploy',
  'Disk erasing': 'erase',
  Releasing: 'release',
};
/** Events that scripts, the installer or the rack controller send, which were stubs in the recordings. */
const UNCOMPARED_EVENTS = /^(Script|Script result|Node installation failure|Powering o(n|ff)|Power cycling)$/;

type Change = (replay: Replay) => unknown;
/** What the recordings leave out: faults, and what was done to the site before the exchange with a given index. */
interface Scenario {
  machine?: MachineSpec;
  before?: Record<number, Change>;
}
const breakBmc: Change = ({ maas, machine }) => (maas.bmc(machine.id).password = 'changed');
const loseRack: Change = ({ maas }) => (maas.settings.rackDown = true);
const deploy: Change = (replay) => replay.deploy('alice', 'jammy');
const asAdmin: Change = (replay) => (replay.user = 'admin');
const scenarios: Record<string, Scenario> = {
  'another-user': { before: { 2: asAdmin } },
  'broken-bmc': { before: { 0: breakBmc } },
  'broken-machine': { before: { 20: (replay) => replay.operate('mark_broken', 'admin') } },
  'erase-bmc-fails': { before: { 23: breakBmc } },
  'failed-commissioning': { machine: { fail: { commission: 1 } } },
  'failed-deployment-exhausted': { machine: { fail: { deploy: 1 } } },
  'failed-deployment-retry': { machine: { fail: { deploy: 1 } } },
  'failed-erase-retry': { machine: { fail: { erase: 1 } } },
  'failed-testing': { machine: { fail: { test: 1 } } },
  locked: { before: { 0: (replay) => replay.operate('lock', 'alice'), 5: asAdmin } },
  'rack-down': { before: { 26: loseRack } },
  'register-redfish-bare': {
    before: { 26: ({ maas, machine }) => (maas.bmc(machine.id).password = 'REPLACED-PASSWORD-2') },
  },
  'reinspect-new-disk': { before: { 30: ({ machine }) => machine.disks.push('sdb') } },
  'release-bmc-fails-own': { before: { 22: breakBmc } },
  'release-bmc-fails-remove': { before: { 21: breakBmc } },
  'update-ipmi-keeps-options': {
    machine: { status: 'New', powerState: 'unknown' },
    before: {
      0: ({ maas, machine, exchanges }) => {
        Object.assign(maas.bmc(machine.id), { address: '10.99.175.41', username: 'root' });
        machine.powerParameters = exchanges[2].body;
        maas.bmc(machine.id).password = 'REPLACED-PASSWORD-2';
      },
    },
  },
  'user-register-inspect-remove': { before: { 23: deploy } },
  'wrong-series': { before: { 27: deploy } },
};

interface Exchange extends Pick<RawReply, 'status' | 'body'> {
  index: number;
  method: string;
  path: string;
  requestBody?: string;
  headers: Record<string, string>;
}

class Replay {
  /** The machine that the scenario is about. */
  machine!: Machine;
  /** From the recording's system IDs to the simulator's. */
  private readonly ids = new Map<string, string>();

  constructor(
    readonly core: Core,
    readonly maas: Maas,
    readonly exchanges: Exchange[],
    public user: string,
  ) {
    for (const operation of Object.values(WORK)) maas.defaults.hold(operation);
  }

  /** Adds the machine that was there before the recording began, if there was one. */
  async setUp(spec: MachineSpec = {}) {
    const created = this.exchanges.filter(isCreation).map(({ body }) => body.system_id);
    const found = this.exchanges
      .flatMap(({ body }) => body)
      .find((body) => body?.system_id && !created.includes(body.system_id));
    if (!found) return;
    const { system_id: id, hostname, tag_names: tags, owner, distro_series: series, status_name: status } = found;
    this.machine = this.maas.addMachine({ id, hostname, tags, ...spec });
    this.ids.set(id, id);
    if (status === 'Deploying' || status === 'Deployed') await this.deploy(owner, series, status);
  }

  async deploy(user: string, series: string, until = 'Deployed') {
    await this.operate('deploy', user, `distro_series=${series}`);
    if (until === 'Deployed') await this.advance();
  }

  async operate(op: string, user: string, form?: string) {
    expect((await this.send('POST', `${API}machines/${this.machine.id}/?op=${op}`, form, user)).status).toBe(200);
  }

  async compare(exchange: Exchange) {
    const { index, method, path, requestBody } = exchange;
    const form = new URLSearchParams(requestBody ?? '');
    const address = form.get('power_parameters_power_address');
    if (isCreation(exchange) && address)
      this.maas.addBmc({ address, username: 'root', password: PASSWORD, power: form.has('deployed') ? 'on' : 'off' });

    for (;;) {
      const answer = await this.send(method, this.translated(path), this.translated(requestBody ?? ''), this.user);
      if (isCreation(exchange) && answer.body?.system_id) {
        this.ids.set(exchange.body.system_id, answer.body.system_id);
        this.machine ??= this.maas.machine(answer.body.system_id)!;
      }
      const request = `${index}: ${method} ${path}`;
      const ours = { request, ...this.gistOf(answer) };
      const theirs = { request, ...this.gistOf({ ...exchange, body: this.translated(exchange.body) }) };
      const mayLag = method === 'GET' && this.machine && this.machine.status in WORK;
      if (!mayLag || isDeepStrictEqual(ours, theirs)) return expect(ours).toEqual(theirs);
      await this.advance();
    }
  }

  private async advance() {
    const { status } = this.machine;
    this.maas.defaults.hold(WORK[status]!).release();
    this.maas.defaults.hold(WORK[status]!);
    await this.core.journal.until(() => this.machine.status !== status);
  }

  private async send(method: string, path: string, form: string | undefined, user: string) {
    const [key, token, secret] = this.maas.addUser(user, user === 'admin').apiKey.split(':');
    const authorization = `OAuth oauth_signature_method="PLAINTEXT", oauth_consumer_key="${key}", oauth_token="${token}", oauth_signature="%26${secret}", oauth_nonce="${randomUUID()}", oauth_timestamp="${Math.floor(Date.now() / 1000)}"`;
    const body = form ? new URLSearchParams(form) : undefined;
    const response = await fetch(new URL(path, this.maas.url), { method, headers: { authorization }, body });
    const [headers, text] = [Object.fromEntries(response.headers), await response.text()];
    const isJson = text && headers['content-type']?.includes('json');
    return { status: response.status, headers, body: isJson ? JSON.parse(text) : text || null };
  }

  private translated<T>(value: T): T {
    return JSON.parse([...this.ids].reduce((text, [from, to]) => text.replaceAll(from, to), JSON.stringify(value)));
  }

  private gistOf({ status, headers, body }: Pick<Exchange, 'status' | 'headers' | 'body'>) {
    const type = body === null ? undefined : headers['content-type'].split(';')[0];
    return { status, type, retryAfter: headers['retry-after'], body: this.gistOfBody(body) };
  }

  private gistOfBody(body: Exchange['body']): unknown {
    if (typeof body === 'string') return /<title>(.*)<\/title>/.exec(body)?.[1] ?? withoutRackName(body);
    // Scenarios ran side by side, so a listing may hold another one's machines.
    if (Array.isArray(body)) return body.filter(({ system_id: id }) => this.maas.machine(id)).map(gistOfMachine);
    if (body?.system_id) return gistOfMachine(body);
    if (body?.events) {
      const compared = body.events.filter(({ type }: Record<string, string>) => !UNCOMPARED_EVENTS.test(type));
      return compared.map(({ level, type, description }: Record<string, string>) => `${level} ${type}: ${description}`);
    }
    if (body?.username) return { ...body, email: undefined };
    if (body?.power_address) return { ...body, power_off_mode: undefined, workaround_flags: undefined };
    return body;
  }
}

/** Hardware came from a test factory, and the stored power from a stub's timing. */
function gistOfMachine(machine: Exchange['body']) {
  const fields = `system_id hostname fqdn description status status_name owner locked tag_names power_type architecture
    osystem distro_series`.split(/\s+/);
  return {
    ...Object.fromEntries(fields.map((field) => [field, machine[field]])),
    zone: machine.zone.name,
    // These change a moment before the status does.
    ...(machine.status_name !== 'Commissioning' && {
      disks: machine.physicalblockdevice_set.length,
      commissioning: machine.commissioning_status_name,
    }),
    annotations: machine.status_name === 'Releasing' ? undefined : machine.workload_annotations,
  };
}

function isCreation({ method, path, status }: Exchange) {
  return method === 'POST' && path === `${API}machines/` && status === 200;
}

function withoutRackName(text: string) {
  return text.replace(/(rack controller) [^;]+;/, '$1;');
}

const present = existsSync(RECORDED);
const files = present
  ? ['3.7.3', '3.4.10'].flatMap((version) =>
      readdirSync(join(RECORDED, version)).map((file) => [version, file.replace('.json', '')] as const),
    )
  : [];

if (!present) test.todo('the simulator answers as MAAS did (skipped: the recordings are absent)');
for (const [version, name] of files) {
  test(`the simulator answers as MAAS ${version} did in ${name}`, async () => {
    const { runs, exchanges } = JSON.parse(readFileSync(join(RECORDED, version, `${name}.json`), 'utf8'));
    const { machine, before = {} } = scenarios[name] ?? {};
    const changes = Object.entries(before);
    const core = new Core({ delayMs: 0 });
    try {
      const replay = new Replay(core, await startMaas(core, { version }), exchanges, runs[0].user);
      await replay.setUp(machine);
      expect(exchanges).not.toHaveLength(0);
      for (const exchange of exchanges) {
        while (changes[0] && Number(changes[0][0]) <= exchange.index) await changes.shift()![1](replay);
        await replay.compare(exchange);
      }
    } finally {
      await core.close();
    }
  });
}
