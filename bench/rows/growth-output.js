const { existsSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { growthRow } = require('../growth');

const PRINT = 'yes "Unpacking libc6:amd64 (2.36-9) ..." | head -c "$(cat megabytes)000000" && rm megabytes';

module.exports = growthRow({
  name: 'growth-output',
  work: 'A command that prints 100 MB',
  size: 100,
  setUp(stage, sandbox) {
    const file = join(stage.folder, 'megabytes');
    stage.configure({ commands: { print: { exec: ['sh', '-c', PRINT] } } });
    return async (megabytes) => {
      const [serverId] = await sandbox('addServers', 1);
      writeFileSync(file, String(megabytes));
      return async () => {
        await stage.run('maintainMachine', { cloud: 'openstack', serverId, run: ['print'] });
        if (existsSync(file)) throw new Error('The command did not run to its end');
      };
    };
  },
});
