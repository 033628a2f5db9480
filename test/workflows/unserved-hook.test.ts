import { randomUUID } from 'node:crypto';
import { useTickets } from '../support/fleet';
import { novaOf } from '../support/nova-rig';
import { endOf, statusOf, useRig } from '../support/rig';

const tickets = useTickets('');
const rig = useRig({ files: tickets.files });
const { addServer, writesTo } = novaOf(rig);

function rebootWith(halves: object, taskQueue = `nobody-${randomUUID()}`) {
  const { serverId, input } = addServer();
  const hooks = [
    { type: 'webhook', name: 'tickets' },
    { type: 'workflow', taskQueue, ...halves },
  ];
  return { serverId, taskQueue, input: { ...input, power: 'reboot', hooks } };
}

async function cancelWhileItWaits(input: object) {
  const handle = await rig.start('setPower', input);
  await statusOf(handle, ({ activity }) => activity?.includes('Waiting for workflow'));
  await handle.cancel();
  await endOf(handle);
  return statusOf(handle);
}

describe('a workflow hook whose task queue has no worker', () => {
  test.concurrent('is warned of in the plan, and one that has a worker is not', async () => {
    const plan = async (input: object) => rig.run('setPower', { ...input, dryRun: true });
    const { input, taskQueue } = rebootWith({ before: 'echo' });
    expect((await plan(input)).warning).toContain(`no worker polls task queue ${taskQueue}`);
    const served = rebootWith({ before: 'echo' }, await rig.startUserWorker());
    await rig.run('setPower', served.input);
    expect((await plan(served.input)).warning).toBeUndefined();
  });

  test.concurrent('ends at a cancellation, and the other hooks are undone', async () => {
    const { serverId, input } = rebootWith({ before: 'echo', after: 'echo' });
    expect(await cancelWhileItWaits(input)).toMatchObject({ phase: 'cancelled', leftBehind: [] });
    expect(tickets.about(serverId).map(({ event }) => event)).toEqual(['before', 'after']);
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent('ends at a cancellation in its after half too, and is reported as not undone', async () => {
    const { serverId, input } = rebootWith({ after: 'echo' });
    expect(await cancelWhileItWaits(input)).toMatchObject({
      errorMessage: expect.stringContaining('no worker polls'),
      leftBehind: [expect.stringContaining('was not undone')],
    });
    expect(tickets.about(serverId).map(({ event }) => event)).toEqual(['before', 'after']);
  });
});
