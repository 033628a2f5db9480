const { repeat, sleep, until } = require('../measure');

const withinSeconds = (atMost) => ({ unit: 's', value: { atMost }, worstRun: true });

exports.name = 'room';
exports.lines = [
  { work: 'Take room that is given back', ours: 'taken', ...withinSeconds(2) },
  { work: 'Notice a mended machine', ours: 'noticed', ...withinSeconds(15) },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  stage.configure({ policies: { all: { select: { cloud: 'openstack', kind: 'server' } } } });
  await stage.startWorker();
  const reboot = (serverId) => stage.start('setPower', { cloud: 'openstack', serverId, power: 'reboot' });

  /** Has a reboot wait until `makeRoom`, and returns when Nova got it. */
  async function rebootedAt(makeRoom) {
    const [serverId] = await sandbox('addServers', 1);
    const waiter = await reboot(serverId);
    await stage.untilPhase(waiter, 'waiting-for-room');
    await makeRoom();
    await waiter.result();
    return (await sandbox('fates', [serverId]))[0].writtenAt[0];
  }

  /** From the holder's last read of its server, which comes before it gives the room back. */
  async function taken() {
    const ids = await sandbox('addHeldServers', 1, 'reboot');
    const holder = await reboot(ids[0]);
    await sandbox('untilAllHeld');
    const at = await rebootedAt(() => sandbox('release', ids));
    await holder.result();
    return (at - (await sandbox('fates', ids))[0].askedAt.at(-1)) / 1000;
  }

  /** The mend comes at the worst time: just after a listing. */
  async function noticed() {
    const [brokenId] = await sandbox('addServersLike', 1, [{ status: 'ERROR' }]);
    let mendedAt;
    const at = await rebootedAt(async () => {
      const since = Date.now();
      await until('a listing', async () => (await sandbox('listingsSince', since)) > 0, 50);
      await sleep(200);
      mendedAt = Date.now();
      await sandbox('mend', brokenId);
    });
    return (at - mendedAt) / 1000;
  }

  return repeat(runs, async () => ({ taken: await taken(), noticed: await noticed() }));
};
