import { json, param } from '../core';
import { requireAdmin, type Call, type Operations } from './call';
import { invalidFields, refuse } from './form';
import { API } from './model';

type Collection = 'tags' | 'zones';

/** Those that were created, and those that a machine was seeded with. */
export function namesOf({ site }: Call, collection: Collection): string[] {
  const used = [...site.machines.values()].flatMap(({ tags, zone }) => (collection === 'tags' ? tags : zone));
  return [...new Set([...site[collection], ...used])];
}

export function labelOperations(collection: Collection): Operations {
  const view = (name: string): object => ({ name, resource_uri: `${API}/${collection}/${name}/` });
  return {
    GET: (call) => json(200, namesOf(call, collection).map(view)),
    POST(call) {
      requireAdmin(call);
      const name = call.form.get('name') ?? '';
      if (!/^[\w-]+$/.test(name)) throw invalidFields({ name: ['Enter a valid value.'] });
      if (namesOf(call, collection).includes(name)) {
        throw invalidFields({
          name: [`${collection === 'tags' ? 'Tag' : 'Physical zone'} with this Name already exists.`],
        });
      }
      call.site[collection].add(name);
      return json(200, view(name));
    },
  };
}

export const tagOperations: Operations = {
  'POST update_nodes'(call) {
    requireAdmin(call);
    const name = param(call.request, 'name');
    if (!namesOf(call, 'tags').includes(name)) throw refuse(404, 'No Tag matches the given query.');
    call.site.tags.add(name);
    // An unknown system ID is passed over.
    const [added = [], removed = []] = ['add', 'remove'].map((key) =>
      call.form.all(key).flatMap((id) => call.site.machines.get(id) ?? []),
    );
    for (const machine of added) machine.tags = [...new Set([...machine.tags, name])];
    for (const machine of removed) machine.tags = machine.tags.filter((tag) => tag !== name);
    return json(200, { added: added.length, removed: removed.length });
  },
};
