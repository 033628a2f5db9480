const setUpTemporal = require('../support/global-setup');

module.exports = async () => {
  process.env.RACKHAND_TEST_RELEASED_DISTS = JSON.stringify(require('./releases'));
  await setUpTemporal();
};
