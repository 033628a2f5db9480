import { chosen } from '../../src/activities/fleet/choose';
import { jobDigest } from '../../src/activities/fleet/job-digest';
import { parseInput } from '../../src/operations/schemas';
import { powerInput, withIds } from '../../src/sdk/names';
import { narrowedTo, remainderOf } from '../../src/sdk/remainder';

const cloud = 'site';
const uuid = (serial: number) => `00000000-0000-4000-8000-${String(serial).padStart(12, '0')}`;

describe('names', () => {
  const resources = [
    { cloud, kind: 'server', id: uuid(1), name: 'web-1' },
    { cloud, kind: 'server', id: uuid(2), name: 'twin' },
    { cloud, kind: 'host', id: 'abc123', name: 'TWIN' },
    { cloud, kind: 'host', id: 'def456', name: 'abc123' },
    { cloud, kind: 'volume', id: uuid(3), name: 'data' },
    { cloud, kind: 'server', id: uuid(4), name: uuid(5) },
  ];
  const lookUp = jest.fn(async ({ kinds }) => ({
    scope: '',
    kinds,
    resources: resources.filter(({ kind }) => kinds.includes(kind)),
  }));
  const resolved = async (workflow: string, input: object) => (await withIds({ workflow, input }, lookUp)).job.input;

  test('become IDs in every field that takes one', async () => {
    expect(await resolved('moveVolume', { cloud, volumeId: 'data', toServerId: 'Web-1' })).toEqual({
      cloud,
      volumeId: uuid(3),
      toServerId: uuid(1),
    });
    const select = { cloud, kind: 'server', name: '*', except: { ids: ['web-1'] } };
    const each = { workflow: 'terminateServer', input: { deleteVolumes: ['data'] } };
    expect(await resolved('runFleet', { select, each })).toMatchObject({
      select: { except: { ids: [uuid(1)] } },
      each: { input: { deleteVolumes: [uuid(3)] } },
    });
  });

  test('cost no listing in a job that has only UUIDs', async () => {
    lookUp.mockClear();
    await resolved('terminateServer', { cloud, serverId: uuid(9), deleteVolumes: true });
    expect(lookUp).not.toHaveBeenCalled();
  });

  test('stay for a host that the job registers', async () => {
    const operations = [
      { workflow: 'registerHost', input: { cloud, name: 'TWIN' } },
      { workflow: 'inspectHost', input: { cloud, hostId: 'TWIN' } },
    ];
    expect(await resolved('runFleet', { operations })).toEqual({ operations });
  });

  test('yield to an ID, and are refused when unknown or not unique', async () => {
    const power = (name: string) => powerInput({ cloud, name, power: 'on' }, lookUp);
    expect(await power('abc123')).toEqual({ cloud, power: 'on', hostId: 'abc123' });
    expect(await power(uuid(5))).toEqual({ cloud, power: 'on', serverId: uuid(5) });
    await expect(power('twin')).rejects.toThrow(`Give an ID: server ${uuid(2)}, host abc123.`);
    await expect(power('web-*')).rejects.toThrow('has no server or host named "web-*"');
    await expect(resolved('terminateServer', { cloud, serverId: 'web-2' })).rejects.toMatchObject({ type: 'NotFound' });
  });
});

describe('the rest of a listed fleet', () => {
  const member = (index: number, standing: string, resources: unknown[], more = {}) => ({
    index,
    standing,
    resources,
    workflowId: `fleet-${index}`,
    ...more,
  });

  test('leaves out whatever was to follow a member that had begun', () => {
    const members = [
      member(0, 'settled', [0]),
      member(1, 'started', [1]),
      member(2, 'unstarted', [1, 'v']),
      member(3, 'unstarted', [3, 'v']),
      member(4, 'unstarted', [0]),
    ];
    const { left, setAside } = remainderOf(members, new Map([[1, 'It had begun.']]), true);
    expect([left, setAside].map((each) => each.map(({ index }) => index))).toEqual([[4], [1, 2, 3]]);
  });

  test('is held to the host and the tenant of the first plan', () => {
    const operations = ['done', 'node-1'].map((hostId) => ({
      workflow: 'deprovisionHost',
      input: { cloud, hostId },
      group: 'a',
    }));
    expect(
      narrowedTo([member(1, 'unstarted', [1], { id: uuid(1), heldTo: 'tenant-1' })], { operations, canary: 1 }),
    ).toEqual({
      canary: 1,
      operations: [
        { workflow: 'deprovisionHost', input: { cloud, hostId: uuid(1), expectedTenancy: 'tenant-1' }, group: 'a' },
      ],
    });
  });
});

describe('select', () => {
  const fleet = (more: object) =>
    parseInput('runFleet', {
      select: { cloud, kind: 'server', name: '*', ...more },
      each: { workflow: 'terminateServer' },
    });

  test('has except, oldest and allProjects in its digest', () => {
    const additions = [{}, { except: { zone: 'a' } }, { except: { zone: 'b' } }, { oldest: 1 }, { allProjects: true }];
    expect(new Set(additions.map((more) => jobDigest(fleet(more), 'queue'))).size).toBe(additions.length);
    expect(jobDigest(fleet({ allProjects: false }), 'queue')).toBe(jobDigest(fleet({}), 'queue'));
  });

  test.each([{ except: { tags: ['keep'] } }, { oldest: 1 }])('refuses %j where the provider cannot tell', (more) => {
    expect(() => chosen([{ exists: true, id: 'a', name: 'a' }], fleet(more).select)).toThrow(
      /does not answer|needs ages/,
    );
  });

  test('refuses an exception that is a name or is mistyped', () => {
    const sparing = (id: string) => chosen([{ id: 'abc123', name: 'db-1' }], fleet({ except: { ids: [id] } }).select);
    expect(() => sparing('db-1')).toThrow('The server of that name is abc123.');
    expect(() => sparing('abc132')).toThrow('has "abc132", which is no');
    expect(() => sparing(uuid(1))).toThrow('which is no');
    expect(sparing('abc123')).toEqual([]);
  });

  test('goes on oldest first when it is continued', () => {
    const listed = [1, 2, 3].map((serial) => ({ id: uuid(serial), name: `s${serial}`, createdAt: `202${9 - serial}` }));
    const { select } = narrowedTo(listed.slice(0, 2), fleet({ oldest: 3 }));
    expect(chosen(listed, select).map(({ name }) => name)).toEqual(['s2', 's1']);
  });

  test.each([{ except: {} }, { except: null }, { oldest: null }, { name: undefined, oldest: 1 }])(
    'refuses %j',
    (more) => {
      expect(() => fleet(more)).toThrow('Invalid runFleet input: select');
    },
  );
});
