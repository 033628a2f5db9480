import { Refusal } from '../../contract/failures';
import { defineHook } from '../definition';
import { ownReason } from './service';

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
  async whyUnavailable({ cloud, host }, { id, name, aliases = [] }, read, asker) {
    const names = host ? [host] : [name ?? id, ...aliases];
    const { state, facts } = await read(cloud, { kind: 'computeServiceFound', names, exact: host !== undefined });
    const service = facts.computeService;
    if (!service) return undefined;
    if (!state.endsWith('/up')) return `compute service ${service.host} is down`;
    if (asker && service.disabledReason === ownReason(asker)) return undefined;
    const reason = service.disabledReason ? ` (${service.disabledReason})` : '';
    return service.disabled ? `compute service ${service.host} is disabled${reason}` : undefined;
  },
  async isLifted({ cloud }, computeHost, read) {
    const { next, facts } = await read(cloud, { kind: 'computeServiceReported', computeHost });
    return next.kind === 'reached' && facts.computeService?.disabled === false;
  },
});
