import { isUuid } from '../conventions';
import { driverSetting, imageOf, type Node, type NodeRecord } from './node';

/** What is wrong with `driver_info`, judged without asking the BMC. */
export function powerProblem(record: NodeRecord): string | undefined {
  if (record.driver === 'fake-hardware') return undefined;
  const address = driverSetting(record, 'address');
  if (address === undefined) {
    return `Missing the following ${record.driver} properties in node ${record.uuid} driver_info: ['${record.driver}_address']`;
  }
  const valid =
    record.driver === 'ipmi' ? !address.includes('/') : /^(https?:\/\/)?[^/\s]*[^/\s:](\/[^/].*|\/)?$/.test(address);
  return valid
    ? undefined
    : `Invalid ${record.driver} address ${address} set in driver_info/${record.driver}_address on node ${record.uuid}`;
}

export function bootProblem({ id, record, ports }: Node): string | undefined {
  const needsPort = record.driver !== 'fake-hardware' && String(record.boot_interface).includes('pxe');
  return needsPort && ports.size === 0 ? `Node ${id} does not have any port associated with it.` : undefined;
}

export function imageProblem(record: NodeRecord): string | undefined {
  const image = imageOf(record);
  if (!image) {
    return `Node ${record.uuid} failed to validate deploy image info. Some parameters were missing. Missing are: ['instance_info.image_source']`;
  }
  const { image_checksum: checksum, image_os_hash_algo: algorithm, image_os_hash_value: hash } = record.instance_info;
  if (!/^https?:/i.test(image) || (algorithm && hash) || (checksum && !algorithm && !hash)) return undefined;
  return `image_source's "image_checksum", or "image_os_hash_algo" and "image_os_hash_value" must be provided in instance_info for node ${record.uuid}`;
}

export function inspectProblem({ driver, inspect_interface: inspector }: NodeRecord): string | undefined {
  return inspector === 'no-inspect'
    ? `Driver ${driver} does not support inspect (disabled or not implemented).`
    : undefined;
}

/** Ironic trips over such an image with a 500. */
export function hasUnreadableImage(record: NodeRecord): boolean {
  const image = imageOf(record);
  return !!image && !/^\w+:\/\//.test(image) && !isUuid(image) && !record.instance_info.image_type;
}
