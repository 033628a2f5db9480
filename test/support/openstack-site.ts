import type { Cloud } from '../../src/providers/cloud';
import type { OpenStackApi } from './openstack-api';

export interface Quirks {
  /** How often each operation fails; -1 for always. */
  fail?: Record<string, number>;
  /** An operation that stays under way until `letFinish`, or on the lab for some seconds. */
  slow?: string;
  metadata?: Record<string, string>;
  /** Of a server. */
  tags?: string[];
}

/** A real or simulated OpenStack. What is added belongs to `demo`. */
export interface Site {
  api(user?: 'demo' | 'admin'): OpenStackApi;
  /** Our own client, as `demo`. */
  cloud(): Cloud;
  addServer(quirks?: Quirks): Promise<string>;
  addVolumeBackedServer(): Promise<{ serverId: string; volumeId: string }>;
  addVolume(quirks?: Quirks & { multiattach?: boolean; hasSnapshots?: boolean }): Promise<string>;
  /** In `enroll`. */
  addNode(quirks?: Quirks): Promise<string>;
  letFinish(id: string): void;
}
