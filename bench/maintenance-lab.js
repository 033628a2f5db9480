const { appendFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { exec } = require('./measure');

const ROOT = join(__dirname, '..');
const SCRIPT = join(ROOT, 'test', 'lab', 'maintenance-lab');

/**
 * Brings up a lab of the stage's own, with `count` logins spread over its three sshd. `host-N.ANYTHING` reaches login N,
 * so a new name is a new connection. Each login has a home of its own, since commands that share one take turns.
 */
async function openLogins(stage, count) {
  const installed = process.env.LAB_DIR ?? join(ROOT, '.cache', 'lab');
  const lab = (LAB_DIR, ...words) => exec(SCRIPT, words, { env: { ...process.env, LAB_DIR } });
  await lab(installed, 'install');
  const [dir, run] = [join(stage.folder, 'maintenance'), join(stage.folder, 'maintenance', 'run')];
  mkdirSync(dir);
  for (const name of ['root', 'bin', 'installed']) symlinkSync(join(installed, 'maintenance', name), join(dir, name));
  stage.onClose(() => lab(stage.folder, 'down'));
  await lab(stage.folder, 'up', 'hosts');

  const programs = join(dir, 'root', 'usr', 'bin');
  const firstPort = Number(readFileSync(join(run, 'port'), 'utf8')) + 11;
  const sshConfig = join(stage.folder, 'ssh_config');
  for (let login = 0; login < count; login++) {
    const key = join(run, `key-${login}`);
    await exec(join(programs, 'ssh-keygen'), ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
    const enter = `mkdir -p ${login} && cd ${login} && HOME=$PWD && eval \\"$SSH_ORIGINAL_COMMAND\\"`;
    const keys = join(run, `host-${(login % 3) + 1}`, 'authorized_keys');
    appendFileSync(keys, `command="${enter}" ${readFileSync(`${key}.pub`, 'utf8')}`);
    appendFileSync(sshConfig, `Host host-${login}.*\n  Port ${firstPort + (login % 3)}\n  IdentityFile "${key}"\n`);
  }
  appendFileSync(sshConfig, `Host *\n  Include "${join(run, 'ssh_config')}"\n`);

  const bin = join(stage.folder, 'bin');
  mkdirSync(bin);
  symlinkSync(join(programs, 'ssh'), join(bin, 'ssh'));
  writeFileSync(
    join(stage.folder, 'ansible.cfg'),
    `[defaults]
interpreter_python = /usr/bin/python3
gathering = explicit
[ssh_connection]
ssh_args = -F "${sshConfig}" -o ControlMaster=auto -o ControlPersist=60s
pipelining = true
`,
  );
  const env = { PATH: `${bin}:/usr/bin:/bin`, HOME: stage.folder };
  return {
    env,
    sshConfig,
    ansible: (...args) => exec(join(dir, 'bin', 'ansible-playbook'), args, { env, cwd: stage.folder }),
    homeOf: (login) => join(run, `host-${(login % 3) + 1}`, 'home', String(login)),
  };
}

module.exports = { openLogins };
