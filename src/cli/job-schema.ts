import { z } from 'zod';
import { inputs, operationInputs } from '../operations/schemas';

const jobInputs = { ...operationInputs, runFleet: inputs.runFleet };
const $schema = z.string().optional().describe('For editors');
const choices = Object.entries(jobInputs).map(([workflow, input]) =>
  z.strictObject({ $schema, workflow: z.literal(workflow), input }),
);

export const jobSchema = z.discriminatedUnion('workflow', choices as [(typeof choices)[number]], {
  error: ({ code }) =>
    code === 'invalid_union'
      ? `must be one of ${Object.keys(jobInputs).join(', ')}`
      : 'a job is a mapping with the keys workflow and input',
});
