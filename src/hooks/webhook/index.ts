import type { HookEvent } from '../../contract/hooks';
import { defineHook, type Worker } from '../definition';

function post(event: HookEvent, { spec, id, clouds, signal }: Worker<{ name: string }>): Promise<void> {
  return clouds.webhook(spec.name).post(`${id}-${event.event}`, event, signal);
}

export function webhookPlan(name: string): { before: string[]; after: string[] } {
  return { before: [`Ask webhook ${name} to go on.`], after: [`Tell webhook ${name} how it ended.`] };
}

export const webhook = defineHook({
  schema: ({ z, label, timeout }) =>
    z.strictObject({ type: z.literal('webhook'), name: label.describe('A webhook of rackhand.yaml'), timeout }),
  title: ({ name }) => `webhook ${name}`,
  validate: ({ name }, clouds) => clouds.webhook(name),
  suitsVolumes: true,
  onWorker: {
    describe: ({ name }, half) => ({
      summary: `Tell webhook ${name}: ${half}`,
      activity: `Waiting for webhook ${name} to accept "${half}"`,
    }),
    plan: (_call, { spec }) => webhookPlan(spec.name),
    before: ({ event }, worker) => post(event, worker),
    after: ({ event }, worker) => post(event, worker),
  },
});
