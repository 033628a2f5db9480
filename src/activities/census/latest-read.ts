/** One read at a time, whose result or failure serves all for whom it is fresh enough. */
export class LatestRead<Value> {
  private last?: { beganAt: number; result: Promise<Value> };
  private next?: Promise<Value>;

  constructor(private readonly read: () => Promise<Value>) {}

  /** The result of a read that began at or after `time`, in epoch milliseconds. */
  since(time: number): Promise<Value> {
    if (!this.last) return this.begin();
    if (this.last.beganAt >= time) return this.last.result;
    const begin = (): Promise<Value> => this.begin();
    return (this.next ??= this.last.result.then(begin, begin));
  }

  private begin(): Promise<Value> {
    this.next = undefined;
    this.last = { beganAt: Date.now(), result: this.read() };
    return this.last.result;
  }
}
