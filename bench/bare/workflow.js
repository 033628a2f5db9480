const { executeChild, proxyActivities } = require('@temporalio/workflow');

const { nothing, readServer, deleteServer, untilUnlisted } = proxyActivities({ startToCloseTimeout: '1 minute' });

/** The least that a look, a write and a read-back can cost on Temporal. */
exports.bare = async () => {
  await nothing();
  await nothing();
  await nothing();
};

/** A termination with no lock, no fence, and no not-found to confirm it. */
exports.bareTermination = async (nova, id) => {
  await readServer(nova, id);
  await deleteServer(nova, id);
  await untilUnlisted(nova, id);
};

exports.bareFleet = async ({ nova, ids }) => {
  await Promise.all(ids.map((id) => executeChild('bareTermination', { args: [nova, id] })));
};
