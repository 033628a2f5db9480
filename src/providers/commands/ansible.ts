import { readFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Playbook, ProgramEntry } from '../../config/commands';
import { pathOf } from '../../config/secret-reference';
import { MINUTE } from '../../contract/duration';
import { firstOf, oneLine } from '../../contract/text';
import type { Call } from '../cloud';
import { Refusal } from '../errors';
import { jsonIn, word } from './ansible-json';
import { loginOf, type Machine } from './machine';
import { lastLines, quoting } from './output';
import { type Exit, type Program, runProgram } from './program';
import { quoted, SAFE_OPTIONS, type Ssh } from './ssh';
import { onWorker, passedValues } from './variables';

export const ANSIBLE_SETTINGS = {
  // Otherwise a missing inventory is a success.
  ANSIBLE_INVENTORY_UNPARSED_FAILED: '1',
  ANSIBLE_HOST_KEY_CHECKING: '1',
  // The recap is read.
  ANSIBLE_STDOUT_CALLBACK: 'default',
  ANSIBLE_NOCOLOR: '1',
  ANSIBLE_FORCE_COLOR: '0',
  ANSIBLE_NOCOWS: '1',
};
const MAX_LISTING_BYTES = 4 * 2 ** 20;
const JUMP = /proxy|hostname|(^|\s)-J/i;
const OWN_CONFIG = /(^|\s)-F/;
const route = z.object({
  ansible_connection: word.pipe(z.enum(['ssh', 'smart', 'ansible.builtin.ssh'])).optional(),
  ansible_ssh_args: word.default(''),
});

/** A playbook, limited to one machine. */
export class Play {
  readonly program: Program;
  /** The machine's name in the inventory. */
  private readonly host: string;
  /** The entry's inventory, unless the machine's login was read from it. */
  private readonly otherInventory?: string;

  constructor(
    private readonly entry: ProgramEntry,
    { playbook, inventory }: Playbook,
    private readonly ssh: Ssh,
    machine: Machine,
  ) {
    const login = loginOf(machine);
    this.host = login.inventory === undefined ? login.host : machine.name;
    const source = inventory === undefined ? (login.inventory ?? `${this.host},`) : pathOf(entry.node, inventory);
    this.otherInventory = inventory !== undefined && source !== login.inventory ? source : undefined;
    const sshArgs = [
      ...(ssh.config ? ['-F', quoted(ssh.config)] : []),
      ...[...SAFE_OPTIONS, 'ControlMaster=auto', 'ControlPersist=60s'].map((option) => `-o ${option}`),
      ...(login.sshArguments ?? []).map(quoted),
    ];
    // Extra variables beat every other setting, and ssh obeys the first value of an option, which is that of `ssh_args`.
    const connection = {
      ansible_ssh_args: { __ansible_unsafe: sshArgs.join(' ') },
      ...Object.fromEntries(['', 'ssh_', 'paramiko_'].map((plugin) => [`ansible_${plugin}host_key_checking`, true])),
    };
    // Ansible evaluates `{{ }}` in any value that is not marked.
    const variables = (['name', 'id', 'cloud'] as const).map((key) => [
      `rackhand_${key}`,
      { __ansible_unsafe: machine[key] },
    ]);
    const program = onWorker(entry, ssh.env, machine);
    this.program = {
      ...program,
      env: { LANG: 'C.UTF-8', ...program.env, ...ANSIBLE_SETTINGS },
      argv: [
        'ansible-playbook',
        `--inventory=${source}`,
        `--limit=${this.host}`,
        // As an extra variable it would also beat a task's `delegate_to: localhost`.
        '--connection=ssh',
        `--extra-vars=${JSON.stringify({ ...Object.fromEntries(variables), ...connection })}`,
        pathOf(entry.node, playbook),
      ],
    };
  }

  /** A group's name widens a limit, and a playbook with no play for the host succeeds. */
  async refuseOtherHosts(call: Call): Promise<void> {
    const listing = await this.inspect([...this.program.argv, '--verbose', '--list-hosts'], call);
    await this.refuseConfiguredRoute(/^Using (.+) as config file$/m.exec(listing)?.[1]);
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
    if (isDeepStrictEqual(hosts, [this.host])) return this.refuseOtherRoute(call);
    const why =
      hosts.length === 0
        ? `has no play for ${this.host}`
        : `would run on ${oneLine(firstOf(hosts.sort(), 5).join(', '))}, since ${this.host} is a group in its inventory`;
    throw new Refusal('InvalidInput', `The playbook of command "${this.entry.name}" ${why}.`);
  }

  /** Without its jump host, the machine's name or address could lead to another. */
  private async refuseConfiguredRoute(ansibleCfg: string | undefined): Promise<void> {
    const settings = ansibleCfg === undefined ? '' : await readFile(ansibleCfg, 'utf8');
    const overriding = this.program.env.ANSIBLE_SSH_ARGS;
    const sshArgs = overriding ?? /^ssh_args\s*[=:](.*(?:\n[ \t]+.*)*)/m.exec(settings)?.[1] ?? '';
    if (!JUMP.test(sshArgs) && (this.ssh.config !== undefined || !OWN_CONFIG.test(sshArgs))) return;
    const source = overriding === undefined ? `ssh_args in ${ansibleCfg}` : 'ANSIBLE_SSH_ARGS';
    throw new Refusal(
      'InvalidInput',
      `Command "${this.entry.name}" would not take the route of ${source}; put it in an ssh config file, and name that as ssh.config in rackhand.yaml.`,
    );
  }

  private async refuseOtherRoute(call: Call): Promise<void> {
    const { otherInventory, host, entry } = this;
    if (otherInventory === undefined) return;
    const variables = await this.inspect(
      ['ansible-inventory', `--inventory=${otherInventory}`, `--host=${host}`],
      call,
    );
    const fault = `The inventory of command "${entry.name}" gives ${host}`;
    const { data } = route.safeParse(jsonIn(variables));
    if (!data) throw new Refusal('InvalidInput', `${fault} an ansible_connection other than ssh.`);
    if (JUMP.test(data.ansible_ssh_args) || OWN_CONFIG.test(data.ansible_ssh_args)) {
      throw new Refusal(
        'InvalidInput',
        `${fault} a route in ansible_ssh_args, which Rackhand replaces; move it to ansible_ssh_common_args.`,
      );
    }
  }

  async checkSyntax(call: Call): Promise<void> {
    const unlimited = this.program.argv.filter((each) => !each.startsWith('--limit='));
    await this.inspect([...unlimited, '--syntax-check'], call);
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
