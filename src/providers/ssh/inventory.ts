import { isIP } from 'node:net';
import { z } from 'zod';
import type { Environment } from '../../config/environment';
import { MINUTE } from '../../contract/duration';
import { ANSIBLE_SETTINGS } from '../commands/ansible';
import { jsonIn, word } from '../commands/ansible-json';
import { isHostName, type Login } from '../commands/machine';
import { lastLines, quoting } from '../commands/output';
import { runProgram, variablesOf } from '../commands/program';
import { Refusal } from '../errors';
import { sshArgumentsIn } from './arguments';

const MAX_BYTES = 16 * 2 ** 20;
const BUILT_IN_GROUPS = ['all', 'ungrouped'];

export interface Host {
  name: string;
  tags: string[];
  zone?: string;
  /** Or why it cannot be reached. That leaves the other hosts usable. */
  login: Login | string;
}

const flags = word.transform(sshArgumentsIn).pipe(z.array(z.string())).default([]);
const hostVariables = z.object({
  ansible_host: word.refine((host) => isHostName(host) || isIP(host)).optional(),
  ansible_user: word.refine((user) => /^\w[\w.@-]*$/.test(user)).optional(),
  ansible_port: word.refine((port) => /^\d{1,5}$/.test(port)).optional(),
  ansible_ssh_private_key_file: word.refine((file) => !file.includes('{{')).optional(),
  ansible_ssh_args: flags,
  ansible_ssh_common_args: flags,
  ansible_ssh_extra_args: flags,
  ansible_ssh_executable: word.refine((program) => /^(\/usr\/bin\/)?ssh$/.test(program)).optional(),
  ansible_connection: z.enum(['ssh', 'smart', 'paramiko', 'ansible.builtin.ssh']).optional(),
});
const listing = z
  .object({ _meta: z.object({ hostvars: z.record(z.string(), z.record(z.string(), z.unknown())) }) })
  .catchall(z.object({ hosts: z.array(word).default([]), children: z.array(word).default([]) }));

/** Ansible reads its own formats and plug-ins. A host's groups, and their parents, are its tags. */
export async function readInventory(inventory: string, cwd: string, env: Environment): Promise<Host[]> {
  const exit = await runProgram({
    argv: ['ansible-inventory', `--inventory=${inventory}`, '--list'],
    env: { LANG: 'C.UTF-8', ...variablesOf(env), ...ANSIBLE_SETTINGS },
    cwd,
    timeoutMs: MINUTE,
    keptBytes: MAX_BYTES,
  });
  const unreadable = (why: string): Refusal =>
    new Refusal('InvalidInput', quoting(`The inventory ${inventory} cannot be read: ${why}`, lastLines(exit.stderr)));
  if (exit.status !== 0) throw unreadable(`ansible-inventory ${exit.ending}`);
  const parsed = listing.safeParse(jsonIn(exit.stdout.toString())).data;
  if (!parsed) throw unreadable(`its listing is malformed, or larger than ${MAX_BYTES / 2 ** 20} MiB`);

  const { _meta: meta, ...groups } = parsed;
  const groupNames = new Set([...Object.keys(groups), ...Object.values(groups).flatMap(({ children }) => children)]);
  const membersOf = (group: string): string[] => [
    ...(groups[group]?.hosts ?? []),
    ...(groups[group]?.children ?? []).flatMap(membersOf),
  ];
  const tags = [...groupNames]
    .filter((group) => !BUILT_IN_GROUPS.includes(group))
    .map((group) => ({ group, members: new Set(membersOf(group)) }));
  return [...new Set(membersOf('all'))].map((name) => ({
    name,
    tags: tags.filter(({ members }) => members.has(name)).map(({ group }) => group),
    login: groupNames.has(name)
      ? 'it is also the name of a group'
      : loginFrom(name, meta.hostvars[name] ?? {}, inventory),
  }));
}

function loginFrom(name: string, variables: Record<string, unknown>, inventory: string): Host['login'] {
  if (!isHostName(name)) return 'it is no plain host name of its own';
  const { ansible_ssh_host, ansible_ssh_user, ansible_ssh_port } = variables;
  const olderNames = { ansible_host: ansible_ssh_host, ansible_user: ansible_ssh_user, ansible_port: ansible_ssh_port };
  const { data, error } = hostVariables.safeParse({ ...olderNames, ...variables });
  if (!data) return `ssh cannot use its ${String(error.issues[0]?.path[0])}`;
  const { ansible_host: host = name, ansible_user: user, ansible_port: port } = data;
  const sshArguments = [...data.ansible_ssh_args, ...data.ansible_ssh_common_args, ...data.ansible_ssh_extra_args];
  return { host, user, port, identityFile: data.ansible_ssh_private_key_file, sshArguments, inventory };
}
