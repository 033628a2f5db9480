import { defineHook } from '../definition';

export const alertmanager = defineHook({
  schema: ({ z, label, timeout }) =>
    z.strictObject({
      type: z.literal('alertmanager'),
      name: label.describe('An entry of `alertmanagers` in rackhand.yaml'),
      timeout,
    }),
  title: ({ name }) => `alertmanager ${name}`,
  validate: ({ name }, clouds) => clouds.alertmanager(name),
  suitsVolumes: false,
  givesNoWork: true,
  provesNothing: true,
  onWorker: {
    describe({ name }, half) {
      const [summary, activity] =
        half === 'before' ? ['Silence', 'Silencing'] : ['End the silence of', 'Ending the silence of'];
      return { summary: `${summary} its alerts in ${name}`, activity: `${activity} its alerts in ${name}` };
    },

    async plan({ machine: { ref } }, { spec: { name }, clouds, signal }) {
      if (!ref) return { before: [], after: [] };
      await clouds.planWork({ machine: ref }, signal);
      clouds.alertmanager(name).matchersFor(await clouds.machine(ref.cloud, ref));
      return { before: [`Silence its alerts in ${name}.`], after: [`End the silence in ${name}.`] };
    },

    async before({ machine: { ref }, event }, { spec, clouds, signal }) {
      if (!ref) return;
      const manager = clouds.alertmanager(spec.name);
      await manager.silence(await clouds.machine(ref.cloud, ref), event.workflowId, { purpose: 'act', signal });
      return { repeatAfterMs: manager.renewAfterMs };
    },

    // Healthy or not: people must be paged for a machine that stays out.
    async after({ machine: { ref }, event }, { spec, clouds, signal }) {
      if (ref) await clouds.alertmanager(spec.name).end(ref, event.workflowId, { purpose: 'act', signal });
    },
  },
});
