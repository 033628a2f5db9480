import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { call, siteWith } from '../../support/commands';
import { eventually } from '../../support/eventually';

const run = promisify(execFile);

export function setting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run these tests with: npm run test:maintenance`);
  return value;
}

export const lab = (...words: string[]) => run(join(__dirname, '../maintenance-lab'), words);

export async function reboot(host: string) {
  await lab('down', host);
  await lab('up', host);
}

/** Runs a script on a host, by a way that owes nothing to the code under test. */
export async function on(host: string, script: string) {
  return (await run(setting('LAB_SSH'), ['-F', setting('LAB_SSH_CONFIG'), host, script])).stdout;
}

/** A new file's name in a host's home, and its text, which is empty while there is no such file. */
export function fileOn(host: string) {
  const name = randomUUID();
  const path = join(setting('LAB_HOSTS_DIR'), host, 'home', name);
  return { name, path, read: () => (existsSync(path) ? readFileSync(path, 'utf8') : '') };
}

/** The cloud `lab`, with these settings on top. Its `ssh` notes the process ID of each call in `ssh-calls`. */
export function labSite(settings: object, files: Record<string, string> = {}, env: Record<string, string> = {}) {
  const site = siteWith(
    {
      ssh: { config: setting('LAB_SSH_CONFIG') },
      clouds: { lab: { provider: 'ssh', hosts: ['host-1', 'host-2', 'host-3'] } },
      ...settings,
    },
    { ...files, 'bin/ssh': `#!/bin/sh\necho $$ >>"$HOME/ssh-calls"\nexec '${setting('LAB_SSH')}' "$@"\n` },
    (folder) => ({ PATH: `${folder}/bin:${dirname(setting('LAB_ANSIBLE_PLAYBOOK'))}:/usr/bin:/bin`, ...env }),
  );
  chmodSync(join(site.folder, 'bin/ssh'), 0o755);
  const machine = (id: string) => site.clouds.machine('lab', { exists: true, id });
  return {
    ...site,
    machine,
    runOn: async (host: string) => ({ machine: await machine(host), key: randomUUID() }),
    sshCalls: () => readFileSync(join(site.folder, 'ssh-calls'), 'utf8').trim().split('\n').map(Number),
  };
}

export function endOf(command, run) {
  return eventually(async () => {
    const state = await command.observe(run, call, 5000);
    return state.state !== 'running' && state;
  });
}

export const untilExists = (file: { name: string }) => `until [ -e ${file.name} ]; do sleep 0.1; done`;
