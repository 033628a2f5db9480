import type { Secrets } from '../../../config/secrets';
import type { Bmc } from '../../../contract/hosts';
import { detailsDiffer, detailsOf, isReplaced, verifiesCa } from './bmc-details';
import type { Node } from './node';
import { change, type Operation, without } from './patch';
import { SecretDigests } from './secret-digests';

const DIGEST = 'rackhand_bmc_digest';
/** Outlives the operation, so that details which never worked are not taken for registered by the next one. */
const UNVERIFIED = 'rackhand_bmc_unverified';

/** `unconfirmed`: everything visible matches, but somebody else stored the password. */
export type BmcStatus = 'current' | 'outdated' | 'unconfirmed';

/** What a node records about its BMC: `driver_info`, and our own notes in `extra`. */
export class BmcRecords {
  private readonly digests = new SecretDigests();

  constructor(private readonly secrets: Secrets) {}

  async status(node: Node, bmc: Bmc): Promise<BmcStatus> {
    const credentials = await this.secrets.bmc(bmc.credentialsSecret);
    if (detailsDiffer(node, bmc) || (node.driver_info[`${bmc.driver}_username`] ?? '') !== credentials.username) {
      return 'outdated';
    }
    const matches = await this.digests.matches(node.extra[DIGEST], credentials);
    if (matches === undefined) return 'unconfirmed';
    return matches ? 'current' : 'outdated';
  }

  /** The fields of a new node. */
  async fields(bmc: Bmc): Promise<Pick<Node, 'driver' | 'driver_info' | 'extra'>> {
    const { driver, credentialsSecret } = bmc;
    const credentials = await this.secrets.bmc(credentialsSecret);
    const login = { [`${driver}_username`]: credentials.username, [`${driver}_password`]: credentials.password };
    const extra = { [DIGEST]: await this.digests.of(credentialsSecret, credentials) };
    return { driver, driver_info: { ...detailsOf(bmc), ...login }, extra };
  }

  async update(node: Node, bmc: Bmc): Promise<Operation[]> {
    const { driver, driver_info: wanted, extra } = await this.fields(bmc);
    const driverChanges = node.driver !== driver;
    const oldDriversKeys = Object.keys(node.driver_info).filter(
      (key) => driverChanges && key.startsWith(`${node.driver}_`),
    );
    // The same BMC keeps what the caller left open, and a CA bundle that already does what was asked.
    const changes = ([key, value]: [string, unknown]): boolean =>
      value !== undefined && !(key === 'redfish_verify_ca' && value === verifiesCa(node));
    const info = isReplaced(node, bmc) ? wanted : Object.fromEntries(Object.entries(wanted).filter(changes));
    // Leaving `enroll` is a verification in itself.
    const unverified = node.provision_state === 'enroll' ? undefined : true;
    return [
      ...(driverChanges ? [{ op: 'add', path: '/driver', value: driver } as const] : []),
      ...change(node, 'driver_info', { ...without(oldDriversKeys), ...info }),
      ...change(node, 'extra', { ...extra, [UNVERIFIED]: unverified }),
    ];
  }
}

export function awaitsVerification(node: Node): boolean {
  return Object.hasOwn(node.extra, UNVERIFIED);
}

export function markVerified(node: Node): Operation[] {
  return change(node, 'extra', without([UNVERIFIED]));
}
