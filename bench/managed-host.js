/** Has `manageHost` adopt one of the sandbox's running hosts, and returns once it is idle. */
async function manage(stage, { name, address, image, imageChecksum }, options) {
  const host = { name, bmc: { driver: 'redfish', address, credentialsSecret: 'bench' } };
  const desired = { image, imageChecksum, power: 'on' };
  const handle = await stage.start('manageHost', { cloud: 'openstack', host, desired }, options);
  await stage.untilPhase(handle, 'steady');
}

module.exports = { manage };
