/** Counts by name. */
export class Tally extends Map<string, number> {
  add(name: string, count = 1) {
    this.set(name, (this.get(name) ?? 0) + count);
  }

  addAll(other: Tally) {
    for (const [name, count] of other) this.add(name, count);
  }

  get total() {
    return [...this.values()].reduce((sum, count) => sum + count, 0);
  }

  override toString() {
    const byCount = [...this].sort(([, one], [, other]) => other - one);
    return byCount.map(([name, count]) => `${name} ${count}`).join(', ') || 'none';
  }
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string) {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    groups
      .set(key, groups.get(key) ?? [])
      .get(key)!
      .push(item);
  }
  return groups;
}
