const {
  condition,
  defineSignal,
  executeChild,
  getExternalWorkflowHandle,
  proxyActivities,
  setHandler,
  sleep,
  startChild,
  workflowInfo,
} = require('@temporalio/workflow');

const { nothing, readServer, deleteServer, untilUnlisted, attachVolume } = proxyActivities({
  startToCloseTimeout: '1 minute',
});
const goOn = defineSignal('goOn');
const nextSignal = () => new Promise((resolve) => setHandler(goOn, resolve));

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

/** The least that a lock can be: a signal gives each child its turn, and another ends it. */
exports.bareLock = async ({ serverId, volumeIds }) => {
  const children = await Promise.all(volumeIds.map((id) => startChild('bareAttachment', { args: [serverId, id] })));
  // Rackhand's members are at rest too, by the time that the server has stopped.
  await sleep('1 second');
  for (const child of children) await Promise.all([nextSignal(), child.signal(goOn)]);
};

exports.bareAttachment = async (serverId, volumeId) => {
  await nextSignal();
  await attachVolume(serverId, volumeId);
  await getExternalWorkflowHandle(workflowInfo().parent.workflowId).signal(goOn);
  // Ending now would compete with the next turn. The parent's end is this run's too.
  await condition(() => false);
};
