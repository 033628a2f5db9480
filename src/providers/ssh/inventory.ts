import { z } from 'zod';
import type { Environment } from '../../config/environment';
import { MINUTE } from '../../contract/duration';
import { ANSIBLE_SETTINGS } from '../commands/ansible';
import { connectionOf, DUMP_SETTINGS, settingsIn } from '../commands/ansible-connection';
import { jsonIn, word } from '../commands/ansible-json';
import { isHostName, type Login } from '../commands/machine';
import { lastLines, quoting } from '../commands/output';
import { runProgram, variablesOf } from '../commands/program';
import { Refusal } from '../errors';

const MAX_BYTES = 16 * 2 ** 20;
const BUILT_IN_GROUPS = ['all', 'ungrouped'];

export interface Host {
  name: string;
  tags: string[];
  zone?: string;
  /** Or why it cannot be reached. That leaves the other hosts usable. */
  login: Login | string;
}

const listing = z
  .object({ _meta: z.object({ hostvars: z.record(z.string(), z.record(z.string(), z.unknown())) }) })
  .catchall(z.object({ hosts: z.array(word).default([]), children: z.array(word).default([]) }));

/** Ansible reads its own formats and plug-ins. A host's groups, and their parents, are its tags. */
export async function readInventory(inventory: string, cwd: string, env: Environment): Promise<Host[]> {
  const ansibleVariables = Object.keys(env).filter((name) => name.startsWith('ANSIBLE_'));
  const variables = {
    LANG: 'C.UTF-8',
    ...variablesOf(env),
    ...variablesOf(env, ansibleVariables),
    ...ANSIBLE_SETTINGS,
  };
  async function ask<Answer>(argv: string[], parse: (output: string) => Answer | undefined): Promise<Answer> {
    const exit = await runProgram({ argv, env: variables, cwd, timeoutMs: MINUTE, keptBytes: MAX_BYTES });
    const answer = exit.status === 0 ? parse(exit.stdout.toString()) : undefined;
    if (answer) return answer;
    const why =
      exit.status === 0 ? `gave a malformed answer, or one larger than ${MAX_BYTES / 2 ** 20} MiB` : exit.ending;
    const sentence = `The inventory ${inventory} cannot be read: ${argv[0]} ${why}`;
    throw new Refusal('InvalidInput', quoting(sentence, lastLines(exit.stderr)));
  }
  const [parsed, settings] = await Promise.all([
    ask(
      ['ansible-inventory', `--inventory=${inventory}`, '--list'],
      (output) => listing.safeParse(jsonIn(output)).data,
    ),
    ask(DUMP_SETTINGS, settingsIn),
  ]);

  const { _meta: meta, ...groups } = parsed;
  const groupNames = new Set([...Object.keys(groups), ...Object.values(groups).flatMap(({ children }) => children)]);
  const membersOf = (group: string): string[] => [
    ...(groups[group]?.hosts ?? []),
    ...(groups[group]?.children ?? []).flatMap(membersOf),
  ];
  const tags = [...groupNames]
    .filter((group) => !BUILT_IN_GROUPS.includes(group))
    .map((group) => ({ group, members: new Set(membersOf(group)) }));
  function loginOf(name: string): Host['login'] {
    if (groupNames.has(name)) return 'it is also the name of a group';
    if (!isHostName(name)) return 'it is no plain host name of its own';
    const connection = connectionOf(name, { variables: meta.hostvars[name] ?? {}, settings, cwd });
    return typeof connection === 'string' ? connection : { ...connection.login, inventory };
  }
  return [...new Set(membersOf('all'))].map((name) => ({
    name,
    tags: tags.filter(({ members }) => members.has(name)).map(({ group }) => group),
    login: loginOf(name),
  }));
}
