import { loadRackhandConfig } from '../../src/config/rackhand-config';
import type { Identity } from '../../src/model/stored/observation';
import { fileWith } from './scratch';

const A = '0f798a90-a89e-4baa-b6bb-807f5e304f03';
const B = '6f1c2b1e-8a53-4d0c-9f47-2f6d1f0a7c11';
const OTHER = '11111111-2222-4db3-8444-555555555555';
const load = (content: string) => loadRackhandConfig({ RACKHAND_CONFIG: fileWith(content) }).protections;
const resource = (known: Identity): Identity => ({ id: OTHER, name: 'other', tags: [], zone: 'a', ...known });

describe('protection', () => {
  it.each<[string, Identity[], Identity[]]>([
    [`fr-par-1/${A.toUpperCase()}`, [{ id: A }], [{ name: undefined }]],
    ['" DB-1\u200b"', [{ name: 'db-1' }, { name: 'team/db -1' }], [{ name: 'db-10' }, { name: '' }]],
    ['004711', [{ id: '004711' }], [{ id: '4711' }]],
    ['prod-*', [{ name: 'Prod-db' }, { name: 'prod-a/b' }], [{ name: 'preprod-db' }]],
    ['"*db*"', [{ name: 'my-db-1' }], [{ id: OTHER }]],
    ['fr-par-1/*', [{ zone: 'fr-par-1' }], [{ zone: 'nl-ams-1' }]],
    [`${A}\n    ${B}`, [{ id: A }, { id: B }], [{ name: undefined }]],
    ['db-1\n    web-*', [{ name: 'db-1' }, { name: 'web-2' }], []],
    [`${A} (the database)`, [{ id: A }], [{ name: 'database' }]],
    ['x7k3pq the database', [{ id: 'x7k3pq' }], [{ name: 'database' }]],
    ['db-1 (the database)', [{ name: 'db-1' }], []],
    ['db-1.maas', [{ name: 'db-1', aliases: ['db-1.maas'] }], [{ name: 'db-1' }]],
    ['{name: prod-*, tags: [keep]}', [{ name: 'prod-1', tags: ['keep'] }], [{ name: 'prod-1' }, { tags: undefined }]],
    [`{ids: [${A}]}`, [{ id: A }], []],
  ])('reads the entry %j as it was meant', (entry, covered, spared) => {
    const protections = load(`protected:\n  - ${entry}`);
    expect(covered.filter((known) => !protections.of(resource(known)))).toEqual([]);
    expect([{}, ...spared].filter((known) => protections.of(resource(known)))).toEqual([]);
  });

  it('names the resource and the entry, and prefers the stricter list', () => {
    const protections = load('protectedUnlessApproved: [{tags: [env=prod]}]\nprotected: [db-*]');
    expect(protections.of(resource({ id: A, name: 'db-1', tags: ['env=prod'] }))).toEqual({
      list: 'protected',
      reason: `db-1 (${A}) is listed as protected in rackhand.yaml, by the entry "db-*".`,
    });
    expect(protections.of(resource({ tags: ['env=prod'] }))?.list).toBe('protectedUnlessApproved');
  });

  it.each<[string, Identity, string]>([
    ['{tags: [keep]}', { tagsIncomplete: true }, 'tags'],
    ['{zone: b}', { zone: undefined }, 'zone'],
    ['db-1', { name: undefined }, 'name'],
  ])('counts a withheld value as a match for %s, and says so', (entry, known, value) => {
    expect(load(`protected: [${entry}]`).of(resource(known))?.reason).toContain(`the provider withholds its ${value}.`);
  });

  it('knows before any call only what `protected` spells out', () => {
    const protections = load(
      `protected: [db-1, 1*, {ids: [${A}]}, {ids: [${B}], zone: b}]\nprotectedUnlessApproved: [db-2]`,
    );
    expect(['DB-1', `nl-ams-1/${A}`, B, OTHER, 'db-2', ''].filter((id) => protections.hasId(id))).toEqual([
      'DB-1',
      `nl-ams-1/${A}`,
    ]);
  });
});
