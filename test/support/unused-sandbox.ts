import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type SandboxOptions, startSandbox } from '../../src/sandbox';

/**
 * Starts a sandbox whose endpoints no other has had in this test run. A ledger is named after its endpoint and outlives
 * its rig, so a sandbox that was given a port again would inherit a ledger that no worker serves.
 */
export async function startUnusedSandbox(options?: SandboxOptions) {
  for (let tries = 0; tries < 50; tries++) {
    const sandbox = await startSandbox(options);
    const urls = Object.values(sandbox.env()).filter((value) => value.startsWith('http://'));
    if ([...new Set(urls.map((url) => new URL(url).port))].every(claim)) return sandbox;
    await sandbox.close();
  }
  throw new Error('Every sandbox was given a port that an earlier one has had');
}

/** Returns false if the port was claimed before, by any process of the run. */
function claim(port: string) {
  return mkdirSync(join(process.env.RACKHAND_TEST_DIST!, '..', 'used-ports', port), { recursive: true }) !== undefined;
}
