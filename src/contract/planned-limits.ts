import { z } from 'zod';

export const plannedPolicy = z.object({
  name: z.string(),
  hooks: z.array(z.string()).describe('In words'),
  digest: z.string().describe('Changes with its hooks and its limits'),
});

export const plannedLimit = z.object({
  name: z.string().describe('Such as `the policy workers`'),
  rule: z.string().describe('What it allows, in words'),
  unavailable: z
    .array(z.object({ id: z.string(), name: z.string().optional(), why: z.string() }))
    .describe('The first of the machines that are unavailable now'),
  unavailableCount: z.number(),
  unreadable: z.string().optional().describe('Why availability cannot be read'),
});

export type PlannedPolicy = z.output<typeof plannedPolicy>;
export type PlannedLimit = z.output<typeof plannedLimit>;
