import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { freePort } from '../../../src/dev/ports';
import { Clouds } from '../../../src/providers/registry';
import { useCommands } from '../../product/support/command';
import { call } from '../../support/commands';
import { eventually } from '../../support/eventually';
import { on, setting } from './lab';

export const hosts = ['host-1', 'host-2', 'host-3'];
const STAND_INS = ['sudo', 'apt-get', 'needrestart', 'dnf', 'needs-restarting', 'systemctl'];
/** Ansible's own needs root. */
const APT_MODULE = `#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule(dict(upgrade=dict(choices=['dist']), update_cache=dict(type='bool'), lock_timeout=dict(type='int')))
module.run_command('apt-get -y dist-upgrade', check_rc=True)
module.exit_json(changed=True)
`;

export const homeOf = (host: string) => join(setting('LAB_HOSTS_DIR'), host, 'home');
export const logOf = (host: string) =>
  readFileSync(join(homeOf(host), 'os/log'), 'utf8')
    .split('\n')
    .filter(Boolean);

/** Gives a host the programs of `stand-in`, in the state that its first lines describe. */
export async function setHost(host: string, { updates = '', fault = '', newKernel = false } = {}) {
  for (const name of STAND_INS) cpSync(join(__dirname, 'stand-in'), join(homeOf(host), 'stand-ins', name));
  await on(
    host,
    `rm -rf os /run/reboot-required; mkdir os; cd os; touch log; echo ${fault} >fault; printf '${updates && `${updates}\\n`}' >updates
${newKernel ? 'cat /proc/sys/kernel/random/boot_id >new-kernel' : ''}`,
  );
}

/** Copies of the shipped recipes, in which only the monitoring's addresses differ, and what `edit` changes. */
export function useRecipes() {
  const commands = useCommands();
  return (name: string, edit = (text: string) => text, moreEnv = {}) => {
    const cwd = commands.folder();
    cpSync(join(__dirname, '../../../examples', name), cwd, { recursive: true });
    const write = (path: string, text: string) => {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text, { mode: 0o755 });
    };
    for (const file of ['rackhand.yaml', 'patch.yaml']) {
      const text = readFileSync(join(cwd, file), 'utf8')
        .replace('http://prometheus:9090', setting('LAB_PROMETHEUS_URL'))
        .replace('http://alertmanager:9093', setting('LAB_ALERTMANAGER_URL'));
      write(file, edit(text));
    }
    // The last argument is the remote command.
    write(
      'bin/ssh',
      `#!/bin/bash\nexec '${setting('LAB_SSH')}' -F '${setting('LAB_SSH_CONFIG')}' "\${@:1:$#-1}" 'PATH=$HOME/stand-ins:$PATH;' "\${!#}"\n`,
    );
    write('bin/ceph', `#!/bin/sh\nexec '${setting('LAB_CEPH')}' --conf '${setting('CEPH_CONF')}' "$@"\n`);
    write('.ansible/plugins/modules/apt.py', APT_MODULE);
    // Ansible's probe of that ssh fails, and it would then connect by itself, without the lab's config.
    write(
      '.ansible.cfg',
      '[defaults]\ntransport = ssh\ninterpreter_python = /usr/bin/python3\n[ssh_connection]\npipelining = true\n',
    );
    const env = {
      HOME: cwd,
      PATH: `${cwd}/bin:${dirname(setting('LAB_ANSIBLE_PLAYBOOK'))}:/usr/bin:/bin`,
      RACKHAND_TEMPORAL_CLI: setting('RACKHAND_TEST_CLI'),
      ...moreEnv,
    };
    const clouds = new Clouds({ ...env, RACKHAND_CONFIG: join(cwd, 'rackhand.yaml') }, { onCall: () => {} });

    return {
      write,
      ask: (check: string, name: string) =>
        clouds.check(check).ask({ cloud: 'site', id: name, name, login: { host: name } }, call),

      /** The manual's two commands. `reboot` is called when a host asks for it. */
      async run(reboot: (host: string) => Promise<unknown>) {
        const ports = ['--port', `${await freePort()}`, '--ui-port', `${await freePort()}`];
        const worker = commands.start({ cwd, env }, 'worker', '--embedded', ...ports);
        try {
          await worker.says('RUNNING');
          let ending;
          const job = ['run', 'patch.yaml', '--yes', '--address', `127.0.0.1:${ports[1]}`];
          void commands.run({ cwd, env }, ...job).then((ended) => (ending = ended));
          const asking = () => hosts.find((host) => existsSync(join(homeOf(host), 'os/reboot')));
          while (await eventually(() => asking() ?? ending, 'a reboot, or the end', 150_000)) {
            const host = asking();
            if (!host) break;
            rmSync(join(homeOf(host), 'os/reboot'));
            await reboot(host);
          }
          return `${ending.stdout}${ending.stderr}Exit code ${ending.code}`;
        } finally {
          worker.kill('SIGTERM');
          await worker.ended;
        }
      },
    };
  };
}

/** The lab scrapes each second, where a site takes up to a minute. */
export function withShortWaits(text: string, wait = '1s') {
  return text.replace('for: 30s', `for: ${wait}`).replace('name: scraped,', `name: scraped, for: ${wait},`);
}

export function withoutMonitoring(text: string) {
  return text.replace(/^.* # monitoring\n/gm, '');
}

export async function silencedHosts() {
  const silences = await (await fetch(`${setting('LAB_ALERTMANAGER_URL')}/api/v2/silences`)).json();
  const active = silences.filter(({ status }) => status.state === 'active');
  return hosts.filter((host) =>
    active.some(({ matchers: [{ value }] }) => new RegExp(`^${value}$`).test(`${host}:9100`)),
  );
}
