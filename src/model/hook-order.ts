import { hookDefinition, type HookSpec, hookTitle } from '../hooks';

/**
 * After halves run in reverse, so a hook keeps those before it from giving work to a machine that it finds unhealthy.
 * Returns the hooks of `wanted` that would come too late for that in `actual`.
 */
export function overtaken(wanted: HookSpec[], actual: HookSpec[]): HookSpec[] {
  const [names, keys] = [actual.map(nameOf), keysOf(actual)];
  const places = keysOf(wanted).map((key) => keys.indexOf(key));
  return wanted.filter((spec, index) => {
    const { givesNoWork, provesNothing } = hookDefinition(spec);
    // Of a check that is asked twice, the first answer is enough.
    const place = givesNoWork ? names.lastIndexOf(nameOf(spec)) : Number(places[index]);
    const isAhead = (outer: HookSpec, at: number): boolean =>
      !hookDefinition(outer).givesNoWork && Number(places[at]) > place;
    return !provesNothing && wanted.slice(0, index).some(isAhead);
  });
}

/** It has no after half, and repairs skip its before half, so no machine can owe it. */
export function onlyChecksBefore(spec: HookSpec): boolean {
  return spec.type === 'check' && spec.when === 'before';
}

/** One that is listed twice counts twice. */
export function keysOf(specs: HookSpec[]): string[] {
  const names = specs.map(nameOf);
  return names.map((name, index) => `${names.slice(0, index).filter((each) => each === name).length} ${name}`);
}

/** A hook is known by what it talks to and what it runs afterwards, so another timeout does not make it another. */
export function nameOf(spec: HookSpec): string {
  return JSON.stringify([hookTitle(spec), 'after' in spec ? spec.after : undefined]);
}
