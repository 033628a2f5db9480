/** What a test sees of a pause: it awaits `arrived`, does its work, and calls `release`. */
export interface Hold {
  readonly arrived: Promise<void>;
  release(): void;
}

/** Stops everything that reaches it until it is released, and nothing afterwards. */
export class Gate implements Hold {
  readonly arrived: Promise<void>;
  private announceArrival: () => void = () => undefined;
  private waiting: (() => void)[] | undefined = [];

  constructor() {
    this.arrived = new Promise((resolve) => {
      this.announceArrival = resolve;
    });
  }

  get isOpen(): boolean {
    return this.waiting === undefined;
  }

  pass(proceed: () => void): void {
    this.announceArrival();
    if (this.waiting) this.waiting.push(proceed);
    else proceed();
  }

  release(): void {
    const waiting = this.waiting ?? [];
    this.waiting = undefined;
    for (const proceed of waiting) proceed();
  }
}
