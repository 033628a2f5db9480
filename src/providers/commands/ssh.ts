import { randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../../config/environment';
import { scrub } from '../../config/redaction';
import { SECOND } from '../../contract/duration';
import { oneLine } from '../../contract/text';
import type { Call } from '../cloud';
import { CallFailure, Refusal } from '../errors';
import { type Login, loginOf, type Machine } from './machine';
import { lastLines, quoting } from './output';
import { type Exit, type Program, runProgram, variablesOf } from './program';
import { shortHash } from './short-hash';

const SESSION_MS = 40 * SECOND;
/** Linux takes 128 KiB in one variable. */
const MAX_SCRIPT_BYTES = 120 * 1024;
const BOOT_ID = /^[0-9a-f-]{36}$/;
const NEEDS_A_PERSON =
  /Host key verification failed|Permission denied|Name or service not known|Can't open user config|Bad configuration|Bad owner/;
const NEVER_SENT = /ssh: connect to host|Could not resolve hostname|kex_exchange_identification|banner exchange/;

/** These come before the config file, and so win over it. */
export const SAFE_OPTIONS = ['BatchMode=yes', 'StrictHostKeyChecking=yes', 'NoHostAuthenticationForLocalhost=no'];
const OPTIONS = [
  ...SAFE_OPTIONS,
  ...['ConnectTimeout=10', 'ServerAliveInterval=5', 'ServerAliveCountMax=3'],
  ...['RemoteCommand=none', 'ClearAllForwardings=yes', 'LogLevel=ERROR'],
  // One login serves all of an operation's round trips.
  ...['ControlMaster=auto', 'ControlPersist=15'],
];

/** The machine gave no whole answer. Unless the failure is `harmless`, what was sent may have run. */
export class Unreachable extends CallFailure {}

export interface Answer {
  bootId: string;
  /** What the script printed, as divided by its calls of `part`. */
  parts: Buffer[];
}

/** Where a login leads. */
export interface Route {
  hostname?: string;
  port?: string;
  proxyjump?: string;
  proxycommand?: string;
}

export function quoted(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Runs what `withScript` has set. The script and its variables are in no process's arguments, and on no disk. */
export const RUN_SCRIPT = `sh -c 'eval "$RACKHAND_SCRIPT"'`;

export function withScript(script: string, variables: Record<string, string>): string {
  const exports = Object.entries(variables).map(([name, value]) => `export ${name}=${quoted(value)}; `);
  const whole = `unset RACKHAND_SCRIPT; ${exports.join('')}${script}`;
  if (Buffer.byteLength(whole) <= MAX_SCRIPT_BYTES) return `export RACKHAND_SCRIPT=${quoted(whole)}`;
  throw new Refusal('InvalidInput', `A script and its variables may take at most ${MAX_SCRIPT_BYTES / 1024} KiB.`);
}

let sockets: string | undefined;

/** A private path that stands for one way to log in. ssh's own %C is the same for one address behind two jump hosts. */
export function socketPathFor(way: unknown): string {
  return join(socketFolder(), shortHash(way, 12));
}

function socketFolder(): string {
  if (sockets !== undefined && existsSync(sockets)) return sockets;
  const folder = mkdtempSync(join(tmpdir(), 'rackhand-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return (sockets = folder);
}

/** The worker's own ssh program. */
export class Ssh {
  constructor(
    readonly env: Environment,
    readonly config?: string,
  ) {}

  /**
   * One round trip, in which `sh` runs `body` if this is the right machine. The body has `$boot` and `part`, and may
   * take `waitMs`. Throws `Unreachable`, or a refusal.
   */
  async ask(machine: Machine, body: string, { signal }: Pick<Call, 'signal'>, waitMs = 0): Promise<Answer> {
    const login = loginOf(machine);
    const mark = randomUUID();
    const exit = await runProgram({
      ...this.programFor(login),
      input: framed(body, login, mark),
      timeoutMs: SESSION_MS + waitMs,
      signal,
    });
    // A login may print words of its own first. Latin-1 keeps every byte as it is.
    const [, bootId = '', objection, ...parts] = exit.stdout.toString('latin1').split(`\n${mark}\n`);
    if (parts.pop() !== 'end') throw unreachable(machine, exit, bootId !== '');
    if (objection)
      throw new Refusal(
        'Conflict',
        `${login.host} cannot be used as ${machine.name} (${machine.id}): ${oneLine(scrub(objection), 200)}.`,
      );
    if (!BOOT_ID.test(bootId)) throw new Refusal('Unsupported', `${machine.name} shows no boot ID; it must run Linux.`);
    return { bootId, parts: parts.map((part) => Buffer.from(part, 'latin1')) };
  }

  /** ssh itself applies its config to the login, and connects to nothing. */
  async routeOf(login: Login, { signal }: Pick<Call, 'signal'>): Promise<Route> {
    const exit = await runProgram({ ...this.programFor(login, '-G'), timeoutMs: SESSION_MS, signal });
    if (exit.status !== 0) {
      const sentence = `ssh does not accept the settings for ${login.host}`;
      throw new Refusal('InvalidInput', quoting(sentence, lastLines(exit.stderr).slice(-2)));
    }
    const lines = exit.stdout.toString().matchAll(/^(hostname|port|proxyjump|proxycommand) (.*)$/gm);
    return Object.fromEntries([...lines].map(([, key = '', value]) => [key, value]));
  }

  private programFor(login: Login, ...flags: string[]): Pick<Program, 'argv' | 'env' | 'cwd'> {
    const { host, program = 'ssh', sshArguments = [], cwd } = login;
    const env = variablesOf(this.env);
    const given = [...(this.config === undefined ? [] : ['-F', this.config]), ...sshArguments, '--', host];
    const options = [...OPTIONS, `ControlPath="${socketPathFor([program, given, env, cwd])}"`];
    return {
      argv: [program, '-T', ...flags, ...options.flatMap((option) => ['-o', option]), ...given, 'sh'],
      env,
      cwd,
    };
  }
}

/** In braces, so that `sh` runs none of a script that was cut off on the way. */
function framed(body: string, { instanceIds }: Login, mark: string): string {
  // The other patterns are what cloud-init shows where it was not told the provider's ID.
  const identify = instanceIds
    ? `shown=$({ cat /run/cloud-init/.instance-id || cat /var/lib/cloud/data/instance-id; } 2>/dev/null | tr A-Z a-z)
case $shown in ''|iid-*|i-*|nocloud|${instanceIds.map(quoted).join('|')}) ;; *) objection="its instance ID is $shown" ;; esac`
    : '';
  return `{
part() { printf '\\n%s\\n' ${mark}; }
read -r boot </proc/sys/kernel/random/boot_id
objection=
for tool in flock setsid timeout; do command -v $tool >/dev/null || objection="it lacks the program $tool"; done
${identify}
part; printf %s "$boot"; part; printf %s "$objection"; part
[ -n "$objection" ] || [ -z "$boot" ] || (
${body}
) || exit
part; printf end
} </dev/null
`;
}

function unreachable({ name }: Machine, { stderr, ending }: Exit, hasBegun: boolean): Unreachable {
  const words = stderr.toString();
  const lasting = NEEDS_A_PERSON.test(words);
  const cause = words.includes('Host key verification failed')
    ? `The host key of ${name} is unknown or has changed; put the right one in the worker's known_hosts`
    : `ssh to ${name} ${ending}`;
  const harmless = !hasBegun && (lasting || NEVER_SENT.test(words));
  return new Unreachable(quoting(cause, lastLines(stderr).slice(-2)), { lasting, harmless });
}
