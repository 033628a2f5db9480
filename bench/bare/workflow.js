const { proxyActivities } = require('@temporalio/workflow');

const { nothing } = proxyActivities({ startToCloseTimeout: '1 minute' });

/** The least that a look, a write and a read-back can cost on Temporal. */
exports.bare = async () => {
  await nothing();
  await nothing();
  await nothing();
};
