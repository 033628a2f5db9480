const DURATIONS = ['hold', 'olderThan', 'cooldown', 'timeout', 'initialInterval', 'maximumInterval'];

/**
 * Input that a running workflow has accepted, in the spelling that is valid today. Earlier releases read every
 * null as absent, every bare number as milliseconds and "M" as minutes, and their fleets' plans say so.
 */
export function respelled<Input>(input: Input): Input {
  return JSON.parse(JSON.stringify(input ?? null), (key, value: unknown) => {
    if (!DURATIONS.includes(key)) return value ?? undefined;
    if (typeof value === 'number') return `${Math.ceil(value)}ms`;
    return typeof value === 'string' ? value.toLowerCase() : undefined;
  }) as Input;
}
