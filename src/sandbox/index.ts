import { Core, type CoreOptions, type Faults, type Journal } from './core';
import { startScaleway, type Scaleway, type ScalewayOptions } from './scaleway';
import { startKubernetes, type Kubernetes } from './kubernetes';
import { startMaas, type Maas, type MaasOptions } from './maas';
import { startEquinixMetal, type EquinixMetal, type EquinixMetalOptions } from './equinix-metal';
import { startOpenStack, type OpenStack, type OpenStackOptions } from './openstack';

export * from './core';

export interface SandboxOptions extends CoreOptions {
  openstack?: OpenStackOptions;
  equinixMetal?: EquinixMetalOptions;
  maas?: MaasOptions;
  scaleway?: ScalewayOptions;
}

interface Simulators {
  openstack: OpenStack;
  equinixMetal: EquinixMetal;
  maas: Maas;
  scaleway: Scaleway;
}

export interface Sandbox extends Simulators {
  /** A worker reaches it by its `kubeconfig()`. */
  kubernetes: Kubernetes;
  core: Core;
  journal: Journal;
  faults: Faults;
  /** The environment variables with which a worker reaches every simulator. */
  env(): Record<string, string>;
  close(): Promise<void>;
}

/** Starts the simulated providers, each as a real HTTP server. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const core = new Core(options);
  try {
    const simulators = {
      openstack: await startOpenStack(core, options.openstack),
      equinixMetal: await startEquinixMetal(core, options.equinixMetal),
      maas: await startMaas(core, options.maas),
      scaleway: await startScaleway(core, options.scaleway),
    };
    return {
      ...simulators,
      kubernetes: await startKubernetes(core),
      core,
      journal: core.journal,
      faults: core.faults,
      env: () => Object.fromEntries(Object.values(simulators).flatMap((simulator) => Object.entries(simulator.env()))),
      close: () => core.close(),
    };
  } catch (error) {
    await core.close();
    throw error;
  }
}
