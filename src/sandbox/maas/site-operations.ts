import { json, type Reply } from '../core';
import { noteMachine, visibleMachines, type Call, type Operations } from './call';
import { invalidFields, refuse, type Form } from './form';
import { labelOperations, namesOf } from './labels';
import { API, LEVELS, type Machine } from './model';
import { createMachine } from './registration';
import { eventView, machineView } from './views';

type Tests = Record<string, (machine: Machine, values: string[]) => boolean>;

const hasTags: Tests[string] = (machine, tags) => splitTags(tags).every((tag) => machine.tags.includes(tag));

const FILTERS: Tests = {
  id: (machine, values) => values.includes(machine.id),
  agent_name: (machine, values) => values.includes(machine.agentName),
  hostname: (machine, values) => values.includes(machine.hostname),
  mac_address: (machine, values) => machine.macs.some((mac) => values.includes(mac)),
  owner: (machine, values) => values.includes(machine.owner ?? ''),
  zone: (machine, values) => values.includes(machine.zone),
  pool: (machine, values) => values.includes(machine.pool),
  status: (machine, values) => values.includes(machine.status.toLowerCase().replaceAll(' ', '_')),
  tags: hasTags,
};

const CONSTRAINTS: Tests = {
  system_id: (machine, values) => values.includes(machine.id),
  name: (machine, values) => values.some((name) => name.split('.')[0] === machine.hostname),
  arch: (machine, values) => values.some((arch) => `${machine.architecture}/`.startsWith(`${arch}/`)),
  cpu_count: (machine, [least]) => machine.cpuCount >= Number(least),
  mem: (machine, [least]) => machine.memoryMib >= Number(least),
  tags: hasTags,
  not_tags: (machine, tags) => !splitTags(tags).some((tag) => machine.tags.includes(tag)),
  zone: (machine, values) => values.includes(machine.zone),
  not_in_zone: (machine, values) => !values.includes(machine.zone),
  pool: (machine, values) => values.includes(machine.pool),
  not_in_pool: (machine, values) => !values.includes(machine.pool),
};

/** Networks and disk layouts are not simulated, so every machine meets these. */
const UNCHECKED_CONSTRAINTS = ['subnets', 'fabrics', 'storage', 'interfaces'];

function splitTags(values: string[]): string[] {
  return values.flatMap((value) => value.split(/[,\s]+/)).filter(Boolean);
}

function matching(machines: Machine[], tests: Tests, form: Form): Machine[] {
  const asked = form.keys().map((key) => ({ test: tests[key], values: form.all(key) }));
  return machines.filter((machine) => asked.every(({ test, values }) => test?.(machine, values) ?? true));
}

function refuseUnknownNames(call: Call): void {
  const { form } = call;
  const tags = splitTags(form.all('tags')).filter((tag) => !namesOf(call, 'tags').includes(tag));
  if (tags.length > 0) throw invalidFields({ tags: [`No such tag(s): ${tags.map((tag) => `'${tag}'`).join(', ')}.`] });
  const zone = form.all('zone').find((name) => !namesOf(call, 'zones').includes(name));
  if (zone !== undefined) throw invalidFields({ zone: [`No such zone: '${zone}'.`] });
}

function list(call: Call): Reply {
  call.form.refuseUnknown(Object.keys(FILTERS));
  refuseUnknownNames(call);
  const [onlyId, ...otherIds] = call.form.all('id');
  if (otherIds.length === 0) call.request.resource = onlyId;
  const machines = matching(visibleMachines(call), FILTERS, call.form);
  return json(
    200,
    machines.map((machine) => machineView(machine, call.site.settings)),
  );
}

function allocate(call: Call): Reply {
  const { form, site } = call;
  form.refuseUnknown([...Object.keys(CONSTRAINTS), ...UNCHECKED_CONSTRAINTS, 'agent_name', 'comment', 'dry_run']);
  refuseUnknownNames(call);
  if ((form.get('agent_name') ?? '').length > 255) {
    throw invalidFields({ agent_name: ['Ensure this value has at most 255 characters.'] });
  }
  const cost = (machine: Machine): number => machine.cpuCount + machine.memoryMib / 1024;
  const ready = visibleMachines(call).filter(({ status }) => status === 'Ready');
  const [machine] = matching(ready, CONSTRAINTS, form).sort((a, b) => cost(a) - cost(b));
  if (!machine) throw refuse(409, noMatch(form));
  noteMachine(call, machine);
  if (!form.flag('dry_run'))
    call.lifecycle.allocate(machine, call.user.name, form.get('agent_name'), form.get('comment'));
  return json(200, machineView(machine, site.settings));
}

function noMatch(form: Form): string {
  const asked = form.keys().filter((key) => key in CONSTRAINTS);
  if (asked.length === 0) return 'No machine available.';
  if (asked.includes('system_id')) return `No machine with system ID ${form.get('system_id')} available.`;
  const given = form.keys().map((key) => `('${key}', ['${form.all(key).join("', '")}'])`);
  const resolved = asked.map((key) => `${key}=${form.all(key).join()}`);
  return `No available machine matches constraints: [${given.join(', ')}] (resolved to "${resolved.join(' ')}")`;
}

function queryEvents(call: Call): Reply {
  const { form } = call;
  const level = form.get('level') ?? 'INFO';
  const floor = LEVELS.findIndex((each) => each === level);
  const limit = Number(form.get('limit') ?? 100);
  const [after, before] = [form.get('after'), form.get('before')];
  if (floor < 0) throw refuse(400, `Unrecognised log level: ${level}`);
  if (!(limit <= 1000)) throw refuse(400, `Requested number of events ${limit} is greater than limit: 1000`);
  if (after && before)
    throw refuse(400, 'There is undetermined behaviour when both `after` and `before` are specified.');

  const oldestFirst = matching(visibleMachines(call), FILTERS, form)
    .flatMap((machine) => machine.events.map((event) => ({ machine, event })))
    .filter(({ event }) => LEVELS.indexOf(event.level) >= floor)
    .filter(({ event }) => event.id > Number(after ?? 0) && event.id < Number(before ?? Infinity))
    .sort((a, b) => a.event.id - b.event.id);
  // `after` pages forwards, so its limit keeps the oldest.
  const page = after === undefined ? oldestFirst.reverse().slice(0, limit) : oldestFirst.slice(0, limit).reverse();
  const link = (key: string, id: number | undefined): string | null => {
    const query = new URLSearchParams(
      [...call.request.query].filter(([name]) => name !== 'after' && name !== 'before'),
    );
    return id === undefined ? null : `${API}/events/?${query.toString()}&${key}=${id}`;
  };
  return json(200, {
    count: page.length,
    events: page.map(({ machine, event }) => eventView(machine, event)),
    next_uri: link('after', page[0]?.event.id),
    prev_uri: link('before', page.at(-1)?.event.id),
  });
}

function getConfig({ form, site: { settings } }: Call): Reply {
  const name = form.get('name') ?? '';
  const config: Record<string, unknown> = {
    enable_disk_erasing_on_release: settings.eraseOnRelease,
    disk_erase_with_secure_erase: settings.eraseMethod.secure,
    disk_erase_with_quick_erase: settings.eraseMethod.quick,
    default_distro_series: settings.series[0],
  };
  if (!Object.hasOwn(config, name)) throw refuse(400, `${name} is not a valid config setting`);
  return json(200, JSON.stringify(config[name]));
}

function listBootResources({ site: { settings } }: Call): Reply {
  const names = ['grub-efi-signed/uefi', ...settings.series.map((series) => `ubuntu/${series}`)];
  const resources = names.flatMap((name) => settings.architectures.map((architecture) => ({ name, architecture })));
  return json(
    200,
    resources.map((each, id) => ({ id, type: 'Synced', ...each, resource_uri: `${API}/boot-resources/${id}/` })),
  );
}

/** By the collection that they belong to. */
export const siteOperations: Record<string, Operations> = {
  machines: {
    GET: list,
    POST: createMachine,
    'POST allocate': allocate,
    'GET is_registered': ({ site, form }) => {
      const mac = form.get('mac_address')?.toLowerCase() ?? '';
      return json(
        200,
        [...site.machines.values()].some(({ macs, status }) => macs.includes(mac) && status !== 'Retired'),
      );
    },
  },
  tags: labelOperations('tags'),
  zones: labelOperations('zones'),
  'boot-resources': { GET: listBootResources },
  events: { 'GET query': queryEvents },
  maas: { 'GET get_config': getConfig },
  users: {
    'GET whoami': ({ user: { name, admin } }) =>
      json(200, {
        username: name,
        email: '',
        is_superuser: admin,
        is_local: true,
        resource_uri: `${API}/users/${name}/`,
      }),
  },
};
