/** Calls `read` the first time only. Every later call gets that result, even if it is a rejected promise. */
export function once<Args extends unknown[], Value>(read: (...args: Args) => Value): (...args: Args) => Value {
  let result: { value: Value } | undefined;
  return (...args) => (result ??= { value: read(...args) }).value;
}

/** The same for each key. */
export function oncePer<Key, Value>(read: (key: Key) => Value): (key: Key) => Value {
  const results = new Map<Key, Value>();
  return (key) => {
    if (!results.has(key)) results.set(key, read(key));
    return results.get(key) as Value;
  };
}
