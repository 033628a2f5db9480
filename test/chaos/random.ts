import { createHash } from 'node:crypto';

/** A repeatable stream of choices. Streams with different names do not disturb each other. */
export class Random {
  private drawn = 0;

  constructor(private readonly name: string) {}

  fork(name: string | number) {
    return new Random(`${this.name}/${name}`);
  }

  fraction() {
    return this.bytes().readUInt32BE() / 2 ** 32;
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  between(least: number, most: number) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<const T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }

  weighted<T>(choices: readonly (readonly [number, T])[]): T {
    let left = this.fraction() * choices.reduce((sum, [weight]) => sum + weight, 0);
    return choices.find(([weight]) => (left -= weight) < 0)![1];
  }

  uuid() {
    const hex = this.bytes().toString('hex');
    return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');
  }

  private bytes() {
    return createHash('sha256').update(`${this.name}#${this.drawn++}`).digest();
  }
}
