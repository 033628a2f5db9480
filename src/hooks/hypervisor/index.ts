import { Refusal } from '../../contract/failures';
import { defineHook } from '../definition';

export const hypervisor = defineHook({
  schema: ({ z, cloud, label, timeout }) =>
    z.strictObject({
      type: z.literal('hypervisor'),
      cloud: cloud.describe("The OpenStack cloud whose Nova the machine serves, with an administrator's rights"),
      host: label.optional().describe("The compute service's exact name. Left out, it is found by the machine's name"),
      timeout,
    }),
  title: ({ cloud }) => `hypervisor on ${cloud}`,
  validate({ cloud }, clouds) {
    const { goals, provider } = clouds.get(cloud);
    if (!goals.computeServiceFound)
      throw new Refusal('Unsupported', `Cloud "${cloud}" (${provider}) cannot drain hypervisors.`);
  },
  suitsVolumes: false,
  machineFields: ['host'],
  async isLifted({ cloud }, computeHost, read) {
    const { next, facts } = await read(cloud, { kind: 'computeServiceReported', computeHost });
    return next.kind === 'reached' && facts.computeService?.disabled === false;
  },
});
