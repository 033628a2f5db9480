import { defineHook } from '../definition';

export const workflow = defineHook({
  schema: ({ z, label, timeout }) =>
    z
      .strictObject({
        type: z.literal('workflow'),
        taskQueue: label.describe('Where your own worker listens'),
        before: label.optional().describe('The workflow type to run before'),
        after: label.optional().describe('The workflow type to run afterwards'),
        timeout,
      })
      .refine(({ before, after }) => before ?? after, 'give before, after or both'),
  title: ({ before, after, taskQueue }) => `workflow ${[before, after].filter(Boolean).join('/')} on ${taskQueue}`,
  suitsVolumes: true,
  neverNull: ['before', 'after'],
});
