const { growthRow } = require('../growth');

const select = { cloud: 'openstack', kind: 'server' };

module.exports = growthRow({
  name: 'growth-policy',
  work: 'Reboot 1,000 servers under one policy of 10%',
  size: 1000,
  runs: 1,
  setUp(stage, sandbox) {
    stage.configure({ policies: { all: { select, maxUnavailable: '10%' } } });
    let ids = [];
    return async (count) => {
      await sandbox('removeServers', ids);
      ids = await sandbox('addServers', count);
      const each = { workflow: 'setPower', input: { power: 'reboot' } };
      return () => stage.runFleet({ select: { ...select, power: 'on', max: count }, each, concurrency: count }, count);
    };
  },
});
