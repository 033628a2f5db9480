import { randomUUID } from 'node:crypto';
import { checkClouds } from '../../../src/providers/check';
import { SILENCE_MS } from '../../../src/providers/commands/alertmanager';
import { call } from '../../support/commands';
import { eventually } from '../../support/eventually';
import { lab, labSite, setting } from './lab';

const machine = (name: string) => ({ cloud: 'lab', id: name, name });

describe('a Prometheus check', () => {
  const siteAsking = (query: string) =>
    labSite({ checks: { it: { prometheus: setting('LAB_PROMETHEUS_URL'), query } } }).clouds;
  const ask = (query: string, name = 'host-1') => siteAsking(query).check('it').ask(machine(name), call);
  const up = 'up{instance="{name}:9100"}';

  beforeAll(() => eventually(async () => (await ask(up)).answer === 'yes'));

  test.each([
    [`${up} == bool 1`, 'yes'],
    [`${up} == bool 0`, 'no'],
    ['up{instance=~"{name}:.*"}', 'yes'],
    ['up{instanse="{name}:9100"}', 'error'],
    [`count(${up} == 0)`, 'error'],
    [`${up} or vector(0)`, 'no'],
    ['vector(NaN) != 0', 'no'],
    ['vector(+Inf)', 'yes'],
    ['1', 'yes'],
    ['0', 'no'],
    ['vector(1)[5s:1s]', 'yes'],
    ['"text"', 'error'],
  ])('takes %s for %s', async (query, answer) => {
    // A scrape that takes over a second makes the host down until the next one.
    await eventually(async () => (expect(await ask(query)).toMatchObject({ answer }), true));
  });

  test('keeps the dots of a name literal in a regular expression', async () => {
    expect(await ask('up{instance=~"{name}:.*"}', 'host.1')).toMatchObject({
      answer: 'error',
      message: expect.stringContaining('no sample'),
    });
  });

  test('refuses a query that cannot be parsed, as `rackhand check` does', async () => {
    await expect(ask('up{')).rejects.toMatchObject({
      type: 'OperationFailed',
      message: expect.stringContaining('parse error'),
    });
    expect(await checkClouds(siteAsking('up{'), [])).toContainEqual([
      'FAIL',
      'Check it',
      expect.stringContaining('parse error'),
    ]);
  });

  test('must hold for longer than a sample outlives its machine', () => {
    expect(siteAsking(up).check('it').defaultForMs).toBe(90_000);
  });
});

describe('a silence', () => {
  const api = (path: string, init?: RequestInit) => fetch(`${setting('LAB_ALERTMANAGER_URL')}/api/v2/${path}`, init);
  const manager = (entry = {}) =>
    labSite({ alertmanagers: { main: { url: setting('LAB_ALERTMANAGER_URL'), ...entry } } }).clouds.alertmanager(
      'main',
    );
  const silencesOf = async (owner: string) =>
    (await (await api('silences')).json()).filter(
      ({ comment, status }) => comment.includes(owner) && status.state !== 'expired',
    );

  async function silencedAmong(id: string, labelSets: object[]) {
    const alerts = labelSets.map((labels, index) => ({ labels: { ...labels, alertname: id, index: String(index) } }));
    await api('alerts', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(alerts),
    });
    const listed = await (await api(`alerts?filter=alertname="${id}"`)).json();
    expect(listed).toHaveLength(alerts.length);
    return labelSets.filter((_, index) =>
      listed.some(({ labels, status }) => labels.index === String(index) && status.silencedBy.includes(id)),
    );
  }

  test('covers one machine, with any domain or port', async () => {
    const id = await manager().silence(machine('web-1.a'), randomUUID(), call);
    const own = ['web-1.a', 'web-1.a:9100', 'web-1.a.example:9100'].map((instance) => ({ instance }));
    const others = ['web-1.ab', 'web-1xa', 'my-web-1.a'].map((instance) => ({ instance }));
    expect(await silencedAmong(id, [...own, ...others, {}])).toEqual(own);
  });

  test('takes other matchers', async () => {
    const id = await manager({ matchers: [{ name: 'node', value: '{name}' }] }).silence(
      machine('web-1'),
      randomUUID(),
      call,
    );
    expect(await silencedAmong(id, [{ node: 'web-1' }, { node: 'web-10' }])).toEqual([{ node: 'web-1' }]);
  });

  test('is made once, also by calls that overlap, and a renewal keeps its ID', async () => {
    const owner = randomUUID();
    const silence = () => manager().silence(machine('web-1'), owner, call);
    await Promise.all([silence(), silence(), silence()]);
    const [first, ...extra] = await silencesOf(owner);
    expect(extra).toEqual([]);
    await eventually(async () => (await silence()) && (await silencesOf(owner))[0].endsAt > first.endsAt);
    expect(await silencesOf(owner)).toMatchObject([{ id: first.id }]);
  });

  test('ends as often as it is asked to, leaves those of others, and can be made again', async () => {
    const [owner, other] = [randomUUID(), randomUUID()];
    const first = await manager().silence(machine('web-1'), owner, call);
    await manager().silence(machine('web-1'), other, call);
    await manager().end(machine('web-1'), owner, call);
    await manager().end(machine('web-1'), owner, call);
    expect([await silencesOf(owner), await silencesOf(other)]).toMatchObject([[], [{}]]);
    expect(await manager().silence(machine('web-1'), owner, call)).not.toBe(first);
  });

  test.each([3_600_000, -3_600_000])("is active and short with the worker's clock %d ms off", async (skew) => {
    const owner = randomUUID();
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + skew);
    await manager()
      .silence(machine('web-1'), owner, call)
      .finally(() => clock.mockRestore());
    const [{ status, startsAt, endsAt }] = await silencesOf(owner);
    expect(status.state).toBe('active');
    expect(Date.parse(endsAt) - Date.parse(startsAt)).toBeLessThanOrEqual(SILENCE_MS);
  });

  test('is worth trying again while Alertmanager is down, and stays one through its restart', async () => {
    const owner = randomUUID();
    const silence = () => manager().silence(machine('web-1'), owner, call);
    await silence();
    await lab('down', 'alertmanager');
    const failure = await silence().catch((error) => error);
    await lab('up', 'alertmanager');
    expect(failure).toMatchObject({ name: 'CallFailure' });
    await silence();
    expect(await silencesOf(owner)).toHaveLength(1);
    expect(await manager().check(call)).toMatch(/^Alertmanager 0\.\d+/);
  });
});
