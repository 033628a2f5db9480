const { call } = require('../lab');
const { until } = require('../measure');

const { SCW_API_URL, SCW_DEFAULT_ZONE, SCW_SECRET_KEY } = process.env;
const instances = {
  url: `${SCW_API_URL}/instance/v1/zones/${SCW_DEFAULT_ZONE}`,
  headers: { 'x-auth-token': SCW_SECRET_KEY, 'content-type': 'application/json' },
};

exports.attachVolume = async (serverId, volumeId) => {
  await call(instances, 'POST', `/servers/${serverId}/attach-volume`, { volume_id: volumeId, volume_type: 'l_ssd' });
  const isAttached = async () => (await call(instances, 'GET', `/volumes/${volumeId}`)).volume.state === 'available';
  await until('the volume to attach', isAttached, 20);
};
