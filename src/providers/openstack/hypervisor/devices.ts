import type { Server } from '../compute/server';

/** The highest microversions of the releases that first could live-migrate these: 2024.1 and 2025.1. */
const LIVE_VGPU_FROM = 96;
const LIVE_PCI_FROM = 100;

export function wayOf({ status }: Server): 'live' | 'cold' {
  return status === 'SHUTOFF' ? 'cold' : 'live';
}

/** What in its flavor keeps a server from migrating as it is. `highest` is Nova's highest microversion, if known. */
export function deviceObstacle(server: Server, highest = Infinity): string | undefined {
  const specs = server.extraSpecs;
  const isLive = wayOf(server) === 'live';
  if (specs['accel:device_profile']) return 'has an accelerator';
  // A cold migration reads the vTPM's secret from the key manager, and a live one from the host, if it is kept there.
  if (specs['hw:tpm_version'] && !(isLive && specs['hw:tpm_secret_security'] === 'host')) {
    return "has a vTPM that needs its owner's key";
  }
  if (!isLive) return undefined;
  if (/^(1|t|true|on|y|yes)$/i.test(specs['hw:mem_encryption']?.trim() ?? '')) return mustStop('encrypted memory');
  if (hasPciDevices(server) && highest < LIVE_PCI_FROM) return mustStop('PCI devices');
  if (hasVgpu(server) && highest < LIVE_VGPU_FROM) return mustStop('a vGPU');
  return undefined;
}

/** Whether such a device can migrate live depends on its driver and on Nova's settings, which no API shows. */
export function mayNotMigrate(server: Server): boolean {
  return wayOf(server) === 'live' && (hasPciDevices(server) || hasVgpu(server));
}

function hasPciDevices({ extraSpecs }: Server): boolean {
  return Boolean(extraSpecs['pci_passthrough:alias']);
}

function hasVgpu({ extraSpecs }: Server): boolean {
  return Object.entries(extraSpecs).some(([key, count]) => /^resources[\w-]*:VGPU$/.test(key) && Number(count) > 0);
}

function mustStop(device: string): string {
  return `has ${device} and can move only while stopped`;
}
