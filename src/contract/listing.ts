import { z } from 'zod';
import { cloud } from './fields';
import { filters } from './match';

export const allProjects = z.boolean().optional().describe("An OpenStack admin's other projects too");

/** With no filter, it lists them all. */
export const listInput = z.strictObject({
  cloud,
  kind: z.enum(['server', 'volume', 'host']),
  allProjects,
  ...filters,
});

export type ListInput = z.input<typeof listInput>;

/** One line of `rackhand get`. What the provider does not tell is missing. */
export interface Resource {
  cloud: string;
  kind: ListInput['kind'];
  /** As an operation's input takes it. */
  id: string;
  name?: string;
  /** Other names that it answers to, such as an FQDN. */
  aliases?: string[];
  zone?: string;
  power?: string;
  /** Metadata counts as `key=value`. A value whose key suggests a secret is masked. */
  tags?: string[];
  /** ISO 8601. */
  createdAt?: string;
  /** Of a volume: the servers that have it. */
  attachedTo?: string[];
}
