import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivery } from '../support/webhook-receiver';
import type { Random } from './random';
import type { Stage } from './stage';
import type { Tally } from './tally';

export interface AnsweredDelivery extends Delivery {
  at: number;
  status: number;
}

/** Answers the webhooks, badly at times until `stop`, and keeps the receiver's record. */
export class WebhookFaults {
  readonly deliveries: AnsweredDelivery[] = [];
  private active = true;

  constructor(receiver: Stage['receiver'], random: Random, tally: Tally) {
    receiver.answer('*', async (delivery) => {
      const [fault, status, delayMs] = random.weighted<[string | undefined, number, number]>([
        [this.active ? 15 : 1e9, [undefined, 200, 0]],
        [2, ['webhook 503', 503, 0]],
        [1, ['webhook refusal', 403, 0]],
        [2, ['slow webhook', 200, 800]],
      ]);
      if (fault) tally.add(fault);
      this.deliveries.push({ ...delivery, at: Date.now(), status });
      await sleep(delayMs);
      return { status };
    });
  }

  stop() {
    this.active = false;
  }
}
