import { defineHook } from '../definition';

export const command = defineHook({
  schema: ({ z, label, flag, timeout }) =>
    z
      .strictObject({
        type: z.literal('command'),
        before: label.optional().describe('A command of rackhand.yaml to run before'),
        after: label.optional().describe('A command of rackhand.yaml to run afterwards'),
        always: flag('Run `after` even if the machine is unhealthy or off'),
        timeout,
      })
      .refine(({ before, after }) => before ?? after, 'give before, after or both'),
  title: ({ before, after }) => `command ${[before, after].filter(Boolean).join('/')}`,
  validate: ({ before, after }, clouds) => [before, after].map((name) => name && clouds.command(name)),
  suitsVolumes: false,
  neverNull: ['before', 'after', 'always'],
});
