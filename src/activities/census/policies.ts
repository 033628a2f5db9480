import type { PolicyEntry } from '../../config/policies';
import { bool } from '../../config/values';
import { Refusal } from '../../contract/failures';
import { isUuid } from '../../contract/ids';
import { hookDefinition, type HookSpec } from '../../hooks';
import { hooksWith, machineFieldsIn } from '../../hooks/schema';
import { observingOf } from '../../model/goals';
import type { Clouds } from '../../providers/registry';
import { chosenScope } from '../../providers/scope';

export type Policy = PolicyEntry & { hooks: HookSpec[] };

/** Every scalar of rackhand.yaml is text. */
const hooksInText = hooksWith((_, byDefault = false) => bool.default(byDefault)).default([]);
const parsed = new WeakMap<PolicyEntry, Policy>();

/** As rackhand.yaml has them now. */
export function policiesOf(clouds: Clouds): Policy[] {
  return clouds.policies.map((entry) => {
    const policy = parsed.get(entry) ?? { ...entry, hooks: entry.node.at('hooks').parse(hooksInText) };
    parsed.set(entry, policy);
    return policy;
  });
}

/** Throws `ConfigError` for a policy that names what the worker does not have. Makes no call. */
export function vetPolicies(clouds: Clouds): void {
  for (const { select, hooks, node } of policiesOf(clouds)) {
    const at = <T>(path: PropertyKey[], check: () => T): T => {
      try {
        return check();
      } catch (error) {
        throw error instanceof Refusal ? node.at(...path).problem(error.message) : error;
      }
    };
    const { kind, ids } = select;
    at(['select', 'cloud'], () => chosenScope(clouds.get(select.cloud)));
    const { provider, goals, listings } = clouds.get(select.cloud);
    if (!goals[observingOf(kind, '').kind]) throw node.at('select', 'kind').problem(`${provider} has no ${kind}s`);
    if (!listings?.[kind]) {
      const why = `as ${provider} cannot list ${kind}s`;
      if (!ids) throw node.at('select').problem(`needs ids, ${why}`);
      // A census could not find the machine that has this name, so it would never count.
      const name = ids.find((id) => !isUuid(id));
      if (name) throw node.at('select', 'ids').problem(`needs a UUID in place of "${name}", ${why}`);
    }
    for (const [index, hook] of hooks.entries()) {
      const [field] = machineFieldsIn(hook);
      if (field) throw node.at('hooks', index, field).problem('names one machine, and so cannot be in a policy');
      at(['hooks', index], () => hookDefinition(hook).validate?.(hook, clouds));
    }
  }
}
