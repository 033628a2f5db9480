import { label } from './fields';

export const groupBy = label
  .regex(/^(zone|tag:[^=\s][^=]*)$/, 'must be "zone" or "tag:KEY"')
  .describe('The failure domain: `zone` or `tag:KEY`');
