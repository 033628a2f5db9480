const { inParallel, repeat, sleep, until } = require('../measure');

/** By then the ledger's watch has slowed its heartbeats. */
const AGED_MS = 50_000;
const MINUTE_MS = 60_000;

exports.name = 'waiters';
exports.runs = 1;
exports.lines = [
  { work: 'Actions while 1,000 operations wait for room', unit: '/min', ours: 'actions', value: { atMost: 4 } },
  { work: 'Listings for them', unit: '/min', ours: 'listings', value: { atMost: 12 } },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  stage.configure({ policies: { all: { select: { cloud: 'openstack', kind: 'server' } } } });
  await stage.startBilledWorker('default');
  await sandbox('addServersLike', 1, [{ status: 'ERROR' }]);
  const ids = await sandbox('addServers', stage.scaled(1000));
  await inParallel(ids, (serverId) => stage.start('setPower', { cloud: 'openstack', serverId, power: 'reboot' }));
  const waiting = 'ExecutionStatus = "Running" AND RackhandPhase = "waiting-for-room"';
  const allWait = async () => (await stage.client.workflow.count(waiting)).count === ids.length;
  await until('all to wait', allWait, 1000);
  console.log('All wait.');
  await sleep(AGED_MS);

  return repeat(runs, async () => {
    const [before, since] = [await stage.actions('default'), Date.now()];
    await sleep(MINUTE_MS);
    const listings = await sandbox('listingsSince', since, since + MINUTE_MS);
    const actions = (await stage.actions('default')) - before;
    if (listings === 0 || !(await allWait())) throw new Error('They did not go on waiting');
    return { listings, actions };
  });
};
