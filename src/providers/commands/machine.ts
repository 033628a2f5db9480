import { isIP } from 'node:net';
import { fill, type Values } from '../../config/placeholders';
import { bareId } from '../../contract/ids';
import { oneLine } from '../../contract/text';
import type { Facts } from '../../model/stored/observation';
import { Refusal } from '../errors';

const HOST_NAME = /^(?=.{1,253}$)[a-z0-9][\w-]{0,62}(\.[a-z0-9][\w-]{0,62})*$/i;
const LOCALHOST = /(^|\.)(ip6-)?(localhost\d?|loopback)(\.|$)/i;
/** A resolver reads `127.1` and `0x7f000001` as addresses. */
const NUMERIC = /(^|\.)(\d+|0x[0-9a-f]*)$/i;
const PLAIN_ID = /^\w[\w.:/-]{0,254}$/;

/** How ssh reaches a machine. */
export interface Login {
  host: string;
  /** In place of `ssh`. */
  program?: string;
  /** More arguments for ssh, such as a user or a jump host. */
  sshArguments?: string[];
  /** Where their relative paths start. */
  cwd?: string;
  /** If the machine shows an instance ID, it must be one of these. Missing where no provider gives IDs. */
  instanceIds?: string[];
  /** The inventory that the machine comes from, under its name. */
  inventory?: string;
}

/** What a command, a check or a silence is about. Its values hold nothing that any of them could take for syntax. */
export interface Machine {
  cloud: string;
  id: string;
  name: string;
  address?: string;
  /** Missing if its cloud has no `sshHost`. */
  login?: Login;
}

export function isHostName(name: string): boolean {
  return HOST_NAME.test(name) && !LOCALHOST.test(name);
}

/** A provider's machine. Throws an `InvalidInput` refusal for a name that could lead elsewhere. */
export function machineOf(cloud: string, facts: Omit<Facts, 'exists'>, sshHost: string | undefined): Machine {
  const { id = '', tenancy } = facts;
  const name = facts.name || id;
  if (!PLAIN_ID.test(id))
    throw new Refusal('InvalidInput', `The ID "${oneLine(id, 100)}" cannot be given to a command.`);
  if (!isHostName(name) || NUMERIC.test(name)) {
    throw new Refusal(
      'InvalidInput',
      `Machine ${id} is named "${oneLine(name, 100)}", which is no plain host name of its own; rename it.`,
    );
  }
  const machine = {
    cloud,
    id,
    name,
    address: facts.addresses?.find((address) => isIP(address) && !address.includes('%')),
  };
  if (sshHost === undefined) return machine;
  const instanceIds = [id, ...(tenancy ? [tenancy] : [])].map((known) => bareId(known).toLowerCase());
  return { ...machine, login: { host: fill(sshHost, valuesOf(machine)), instanceIds } };
}

export function valuesOf(machine: Machine): Values {
  return (placeholder) => {
    const value = machine[placeholder];
    if (value !== undefined) return value;
    throw new Refusal(
      'InvalidInput',
      `Cloud "${machine.cloud}" gives no address for ${machine.name}, so {address} cannot be filled in.`,
    );
  };
}

export function loginOf({ login, cloud, name }: Machine): Login {
  if (login) return login;
  throw new Refusal(
    'InvalidInput',
    `To reach ${name}, cloud "${cloud}" needs an sshHost in rackhand.yaml, such as "{name}.prod.example".`,
  );
}
