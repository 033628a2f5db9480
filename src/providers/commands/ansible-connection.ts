import { isIP } from 'node:net';
import { z } from 'zod';
import { jsonIn, word } from './ansible-json';
import { isHostName, type Login } from './machine';
import { sshArgumentsIn } from './ssh-arguments';

/** Prints what ansible.cfg and the `ANSIBLE_*` variables say about ssh. */
export const DUMP_SETTINGS = ['ansible-config', 'dump', '--type=connection', '--only-changed', '--format=json', 'ssh'];

const setting = z.object({ name: z.string(), origin: z.string(), value: z.unknown() });
const dump = z.array(z.object({ ssh: z.array(setting).default([]) }));

export type Setting = z.output<typeof setting>;

/** Undefined if this is no output of `DUMP_SETTINGS`. */
export function settingsIn(output: string): Setting[] | undefined {
  return dump.safeParse(jsonIn(output)).data?.flatMap(({ ssh }) => ssh);
}

const literal = word.refine((text) => !/\{[{%]/.test(text));
const flags = word.transform(sshArgumentsIn).pipe(z.array(z.string())).default([]);
const options = z.object({
  connection: word.pipe(z.enum(['ssh', 'smart', 'ansible.builtin.ssh'])).optional(),
  host: word.refine((host) => isHostName(host) || isIP(host)).optional(),
  port: word.refine((port) => /^\d{1,5}$/.test(port)).optional(),
  remote_user: word.refine((user) => /^\w[\w.@-]*$/.test(user)).optional(),
  private_key_file: literal.optional(),
  ssh_executable: literal.optional(),
  ssh_args: flags,
  ssh_common_args: flags,
  ssh_extra_args: flags,
});

type Option = keyof typeof options.shape;

/** The first that a host has wins, and any of them wins over ansible.cfg. */
const VARIABLES: Record<Option, string[]> = {
  connection: ['ansible_connection'],
  host: ['ansible_ssh_host', 'ansible_host'],
  port: ['ansible_ssh_port', 'ansible_port'],
  remote_user: ['ansible_ssh_user', 'ansible_user'],
  private_key_file: ['ansible_ssh_private_key_file', 'ansible_private_key_file'],
  ssh_executable: ['ansible_ssh_executable'],
  ssh_args: ['ansible_ssh_args'],
  ssh_common_args: ['ansible_ssh_common_args'],
  ssh_extra_args: ['ansible_ssh_extra_args'],
};

export interface Connection {
  login: Login;
  /** The part of the login's arguments that comes from `ssh_args`. */
  sshArgs: string[];
}

/** How Ansible, run in `cwd`, would log in to a host; or why ssh cannot be told the same. */
export function connectionOf(
  name: string,
  { variables, settings, cwd }: { variables: Record<string, unknown>; settings: Setting[]; cwd?: string },
  ignored: Option[] = [],
): Connection | string {
  const values: Record<string, unknown> = {};
  const sources: Record<string, string> = {};
  for (const [option, names] of Object.entries(VARIABLES)) {
    if (ignored.includes(option as Option)) continue;
    const variable = names.find((each) => variables[each] !== undefined && variables[each] !== null);
    const configured = settings.find((each) => each.name === option);
    values[option] = variable ? variables[variable] : configured?.value;
    sources[option] = variable ? `its ${variable}` : `the ${option} of ${configured?.origin}`;
  }
  const { data, error } = options.safeParse(values);
  if (!data) return `ssh cannot use ${sources[String(error.issues[0]?.path[0])]}`;
  const named = Object.entries({ '-p': data.port, '-i': data.private_key_file, '-l': data.remote_user });
  // In Ansible's order, since ssh obeys the first value of an option.
  const sshArguments = [
    ...data.ssh_args,
    ...named.flatMap(([flag, value]) => (value === undefined ? [] : [flag, value])),
    ...data.ssh_common_args,
    ...data.ssh_extra_args,
  ];
  return {
    login: { host: data.host ?? name, program: data.ssh_executable, sshArguments, cwd },
    sshArgs: data.ssh_args,
  };
}
