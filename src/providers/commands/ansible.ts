import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Playbook, ProgramEntry } from '../../config/commands';
import { pathOf } from '../../config/secret-reference';
import { MINUTE, SECOND } from '../../contract/duration';
import { firstOf, oneLine } from '../../contract/text';
import type { Call } from '../cloud';
import { Refusal } from '../errors';
import { type Connection, connectionOf, DUMP_SETTINGS, type Setting, settingsIn } from './ansible-connection';
import { jsonIn } from './ansible-json';
import { type Login, loginOf, type Machine } from './machine';
import { lastLines, quoting } from './output';
import { type Exit, type Program, runProgram } from './program';
import { quoted, type Route, SAFE_OPTIONS, socketPathFor, type Ssh } from './ssh';
import { onWorker, passedValues } from './variables';

export const ANSIBLE_SETTINGS = {
  // Otherwise a missing inventory is a success.
  ANSIBLE_INVENTORY_UNPARSED_FAILED: '1',
  // Otherwise a host's variables lack those of its groups.
  ANSIBLE_INVENTORY_EXPORT: '0',
  ANSIBLE_HOST_KEY_CHECKING: '1',
  // The recap is read.
  ANSIBLE_STDOUT_CALLBACK: 'default',
  ANSIBLE_NOCOLOR: '1',
  ANSIBLE_FORCE_COLOR: '0',
  ANSIBLE_NOCOWS: '1',
};
const MAX_LISTING_BYTES = 4 * 2 ** 20;
const hostVariables = z.record(z.string(), z.unknown());
/** The plans of a fleet's members share one reading of ansible.cfg. */
const recentSettings = new LRUCache<ProgramEntry, Setting[]>({ max: 100, ttl: 15 * SECOND });

/** A playbook, limited to one machine. */
export class Play {
  private readonly login: Login;
  /** The machine's name in the inventory. */
  private readonly host: string;
  private readonly inventory: string;
  private readonly playbook: string;
  private readonly program: Omit<Program, 'argv'>;

  constructor(
    private readonly entry: ProgramEntry,
    { playbook, inventory }: Playbook,
    private readonly ssh: Ssh,
    private readonly machine: Machine,
  ) {
    const login = (this.login = loginOf(machine));
    this.host = login.inventory === undefined ? login.host : machine.name;
    this.inventory = inventory === undefined ? (login.inventory ?? `${this.host},`) : pathOf(entry.node, inventory);
    this.playbook = pathOf(entry.node, playbook);
    const program = onWorker(entry, ssh.env, machine);
    this.program = { ...program, env: { LANG: 'C.UTF-8', ...program.env, ...ANSIBLE_SETTINGS } };
  }

  /** The program that runs it. Throws a refusal if that could reach any other machine. */
  async prepare(call: Call): Promise<Program> {
    await this.refuseOtherHosts(call);
    const { login, sshArgs } = await this.connection(call);
    const route = await this.sharedRoute(login, call);
    const allArgs = [
      ...(this.ssh.config ? ['-F', quoted(this.ssh.config)] : []),
      ...[...SAFE_OPTIONS, 'ControlMaster=auto', 'ControlPersist=60s'].map((option) => `-o ${option}`),
      ...sshArgs.map(quoted),
    ];
    // Extra variables beat every other setting, and ssh obeys the first value of an option, which is that of `ssh_args`.
    const argv = this.argv([`--limit=${this.host}`], {
      ansible_ssh_args: untemplated(allArgs.join(' ')),
      ansible_control_path_dir: untemplated(socketPathFor(route)),
      ...Object.fromEntries(['', 'ssh_', 'paramiko_'].map((plugin) => [`ansible_${plugin}host_key_checking`, true])),
    });
    return { ...this.program, argv };
  }

  private argv(flags: string[], variables: object = {}): string[] {
    const identity = (['name', 'id', 'cloud'] as const).map((key) => [
      `rackhand_${key}`,
      untemplated(this.machine[key]),
    ]);
    return [
      'ansible-playbook',
      `--inventory=${this.inventory}`,
      // As an extra variable it would also beat a task's `delegate_to: localhost`.
      '--connection=ssh',
      `--extra-vars=${JSON.stringify({ ...Object.fromEntries(identity), ...variables })}`,
      this.playbook,
      ...flags,
    ];
  }

  /** A group's name widens a limit, and a playbook with no play for the host succeeds. */
  private async refuseOtherHosts(call: Call): Promise<void> {
    const listing = await this.inspect(this.argv([`--limit=${this.host}`, '--list-hosts']), call);
    const blocks = [...listing.matchAll(/^ {4}hosts \(\d+\):\n((?: {6}.*\n?)*)/gm)];
    const hosts = [
      ...new Set(
        blocks.flatMap(([, lines = '']) =>
          lines
            .split('\n')
            .map((line) => line.trim())
            .filter(Boolean),
        ),
      ),
    ];
    if (isDeepStrictEqual(hosts, [this.host])) return;
    const why =
      hosts.length === 0
        ? `has no play for ${this.host}`
        : `would run on ${oneLine(firstOf(hosts.sort(), 5).join(', '))}, since ${this.host} is a group in its inventory`;
    throw new Refusal('InvalidInput', `The playbook of command "${this.entry.name}" ${why}.`);
  }

  /** From the inventory, the `group_vars` and `host_vars` beside it or the playbook, and ansible.cfg. */
  private async connection(call: Call): Promise<Connection> {
    const { entry, host } = this;
    const sources = [`--inventory=${this.inventory}`, `--playbook-dir=${dirname(this.playbook)}`];
    const listing = await this.inspect(['ansible-inventory', ...sources, `--host=${host}`], call);
    const variables = hostVariables.safeParse(jsonIn(listing)).data;
    const settings = await this.settings(call);
    // The user and the key do not choose the machine, so they may be templates.
    const connection =
      variables && settings
        ? connectionOf(host, { variables, settings, cwd: this.program.cwd }, ['remote_user', 'private_key_file'])
        : "Ansible's account of its settings is malformed";
    if (typeof connection !== 'string') return connection;
    throw new Refusal('InvalidInput', `Command "${entry.name}" cannot be used for ${host}: ${connection}.`);
  }

  private async settings(call: Call): Promise<Setting[] | undefined> {
    const recent = recentSettings.get(this.entry);
    if (recent) return recent;
    const settings = settingsIn(await this.inspect(DUMP_SETTINGS, call));
    recentSettings.set(this.entry, settings);
    return settings;
  }

  /** By another route, the same address may be another machine, which would then be checked and rebooted. */
  private async sharedRoute(playbooks: Login, call: Call): Promise<Route> {
    const { ssh, login } = this;
    const [own, theirs] = await Promise.all([ssh.routeOf(login, call), ssh.routeOf(playbooks, call)]);
    // A cloud's inventory plug-in gives the address of a machine that Rackhand knows by its name.
    const hostname = login.inventory === undefined ? own.hostname : theirs.hostname;
    if (isDeepStrictEqual(own, { ...theirs, hostname })) return theirs;
    const place = login.inventory === undefined ? 'the ssh config' : 'the inventory or the group_vars beside it';
    throw new Refusal(
      'InvalidInput',
      `Command "${this.entry.name}" would reach ${this.host} at ${routeWords(theirs)}, but Rackhand's own logins go to ${routeWords(own)}; set the route for both in ${place}.`,
    );
  }

  async checkSyntax(call: Call): Promise<void> {
    await this.inspect(this.argv(['--syntax-check']), call);
    await this.settings(call);
  }

  /** Runs no task. */
  private async inspect(argv: string[], { signal }: Call): Promise<string> {
    const exit = await runProgram({ ...this.program, argv, signal, timeoutMs: MINUTE, keptBytes: MAX_LISTING_BYTES });
    if (exit.status === 0) return exit.stdout.toString();
    const lines = lastLines(exit.stderr, passedValues(this.entry, this.ssh.env));
    throw new Refusal(
      'InvalidInput',
      quoting(`Command "${this.entry.name}" cannot be used: ${argv[0]} ${argv.at(-1)} ${exit.ending}`, lines),
    );
  }

  /** Whether the recap shows that the playbook reached the machine. */
  reachedIn({ stdout }: Exit): boolean {
    const text = stdout.toString();
    const recap = text.slice(Math.max(text.lastIndexOf('PLAY RECAP'), 0));
    const rows = [...recap.matchAll(/^(\S+) +: ok=\d+ +changed=\d+ +unreachable=0 /gm)];
    return rows.some(([, host]) => host === this.host);
  }
}

/** Ansible evaluates `{{ }}` in any value that is not marked. */
function untemplated(value: string): object {
  return { __ansible_unsafe: value };
}

/** A ProxyCommand may hold a secret. */
function routeWords({ hostname, port, proxyjump, proxycommand }: Route): string {
  const proxy = proxyjump ?? (proxycommand && 'a ProxyCommand');
  return oneLine(`${hostname} port ${port}${proxy ? ` through ${proxy}` : ''}`);
}
