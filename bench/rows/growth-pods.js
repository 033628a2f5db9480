const { writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { growthRow } = require('../growth');

const hooks = [{ type: 'kubernetes', context: 'sandbox' }];

module.exports = growthRow({
  name: 'growth-pods',
  work: 'Drain 1,000 pods, and reboot',
  size: 1000,
  async setUp(stage, sandbox) {
    const KUBECONFIG = join(stage.folder, 'kubeconfig');
    writeFileSync(KUBECONFIG, await sandbox('kubeconfig'));
    stage.useCloud({ ...(await sandbox('env')), KUBECONFIG });
    return async (count) => {
      const [serverId] = await sandbox('addServers', 1);
      await sandbox('addNodeWithPods', serverId, count);
      return async () => {
        await stage.run('setPower', { cloud: 'openstack', serverId, power: 'reboot', hooks });
        if ((await sandbox('pods')) > 0) throw new Error('The drain left pods');
      };
    };
  },
});
