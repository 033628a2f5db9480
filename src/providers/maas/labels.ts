import type { HostSpec } from '../../contract/hosts';
import type { LiveNext } from '../cloud';
import { Refusal } from '../errors';
import { noEffects, step } from '../next';
import { inputErrorOf } from './errors';
import type { ObservedMachine } from './observed';

const NAME = /^[\w-]+$/;

export function validateLabels({ tags = [], zone }: HostSpec): void {
  const invalid = [...tags, zone ?? []].flat().find((name) => !NAME.test(name));
  if (invalid === undefined) return;
  // It keeps `key=value` only as a workload annotation, which a release erases.
  throw new Refusal(
    'InvalidInput',
    `On MAAS, a tag or zone has only letters, digits, "-" and "_", unlike "${invalid}".`,
  );
}

/** The next step to give the machine its zone and tags. MAAS must know each of them first. */
export async function labelling(
  observed: ObservedMachine,
  { tags = [], zone }: HostSpec,
): Promise<LiveNext | undefined> {
  const { api, machine, label, read } = observed;
  const creation = async (kind: 'zone' | 'tag', name: string): Promise<LiveNext | undefined> =>
    (await api.names(`${kind}s`, read)).includes(name)
      ? undefined
      : step(`create-${kind} ${name}`, `Create the ${kind} ${name}`, noEffects, (call) =>
          api.define(`${kind}s`, name, call),
        );

  if (zone !== undefined && machine.zone?.name !== zone) {
    if (machine.locked) return observed.refuseLocked();
    return (
      (await creation('zone', zone)) ??
      step('label-zone', `Put machine ${label} in zone ${zone}`, noEffects, (call) =>
        api.update(machine.id, { zone }, call, inputErrorOf),
      )
    );
  }
  const tag = tags.find((each) => !machine.tag_names?.includes(each));
  if (tag === undefined) return undefined;
  return (
    (await creation('tag', tag)) ??
    step(`label-tag ${tag}`, `Tag machine ${label} ${tag}`, noEffects, (call) => api.tag(machine.id, tag, call))
  );
}
