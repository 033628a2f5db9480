const { until } = require('./measure');

/** Has `manageHost` adopt one of the sandbox's running hosts, and returns once it is idle. */
async function manage(stage, { name, address, image, imageChecksum }, options) {
  const host = { name, bmc: { driver: 'redfish', address, credentialsSecret: 'bench' } };
  const desired = { image, imageChecksum, power: 'on' };
  const handle = await stage.start('manageHost', { cloud: 'openstack', host, desired }, options);
  await untilPhase(handle, 'steady');
}

async function untilPhase(handle, wanted) {
  const isThere = async () => {
    const { phase, errorMessage } = await handle.query('status');
    if (errorMessage) throw new Error(`${handle.workflowId}: ${errorMessage}`);
    return phase === wanted;
  };
  await until(`${handle.workflowId} to be ${wanted}`, isThere, 1000);
}

module.exports = { manage, untilPhase };
