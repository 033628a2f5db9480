import { hookDefinition, type HookSpec, hookTitle } from '../../hooks';
import { fields } from '../../hooks/fields';
import { onlyChecksBefore, overtaken } from '../../model/hook-order';

const DEFAULT_TIMEOUT_MS = fields.timeout.parse(undefined);

/**
 * Each list goes around the next. A hook that two of them name runs once, in the outer one's place. A check that would
 * then come too late for the inner list, as after its uncordon, is also asked afterwards in the inner one's.
 */
export function nested(lists: HookSpec[][]): HookSpec[] {
  return lists.reduce((outer, inner) => {
    const rest = [...inner];
    const joined = outer.map((spec) => {
      const twins = rest.filter((other) => isSame(spec, other));
      // A record in the ledger goes by titles, so joining changes none if it need not.
      const twin = twins.find((other) => hookTitle(other) === hookTitle(spec)) ?? twins[0];
      if (twin) rest.splice(rest.indexOf(twin), 1);
      return twin ? joinedHook(spec, twin) : spec;
    });
    const tooLate = overtaken(inner, [...joined, ...rest]);
    const within = inner.flatMap((spec): HookSpec[] => {
      if (rest.includes(spec)) return [spec];
      if (spec.type !== 'check' || onlyChecksBefore(spec) || !tooLate.includes(spec)) return [];
      return [{ ...spec, ...joined.find((other) => isSame(spec, other)), when: 'after' } as HookSpec];
    });
    return [...joined, ...within];
  }, []);
}

function isSame(one: HookSpec, other: HookSpec): boolean {
  const keyOf = (spec: HookSpec): string => {
    const { taskQueue, before, after } = spec as Record<string, unknown>;
    return JSON.stringify([hookTitle({ ...spec, when: undefined } as HookSpec), taskQueue, before, after]);
  };
  return keyOf(one) === keyOf(other);
}

/** It permits what either permits, and checks what either checks. */
function joinedHook(outer: HookSpec, inner: HookSpec): HookSpec {
  const { machineFields = [] } = hookDefinition(outer);
  const join = (key: string): unknown => {
    const [one, other] = [outer, inner].map((spec) => (spec as Record<string, unknown>)[key]);
    if (one === other || machineFields.includes(key)) return other ?? one;
    if (typeof one === 'boolean') return true;
    return typeof (one ?? other) === 'number' ? Math.max(Number(one ?? 0), Number(other ?? 0)) : undefined;
  };
  const joined = Object.fromEntries(Object.keys({ ...outer, ...inner }).map((key) => [key, join(key)])) as HookSpec;
  const asked = inner.timeout === DEFAULT_TIMEOUT_MS ? outer.timeout : inner.timeout;
  const isTooShort = 'for' in joined && (joined.for ?? 0) >= asked;
  return isTooShort ? joined : { ...joined, timeout: asked };
}
