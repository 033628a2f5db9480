import { Faults } from './faults';
import { Journal } from './journal';
import { Scheduler } from './scheduler';
import { Service, type ServiceDefinition } from './service';

export interface CoreOptions {
  /** The address to listen on; loopback by default. */
  host?: string;
  /** Fixed ports by service name. The others get a free one. */
  ports?: Record<string, number>;
  /** How long an operation takes unless its behaviour says otherwise; 20 by default. */
  delayMs?: number;
  /** The most records that the journal keeps; all by default. */
  journalLimit?: number;
}

/** What all the simulators of one sandbox share. */
export class Core {
  readonly journal: Journal;
  readonly faults = new Faults();
  readonly scheduler = new Scheduler();
  delayMs: number;
  /** Asked about each operation that would otherwise succeed, for seeded chaos. True makes it fail. */
  failureHook: ((resource: string, operation: string) => boolean) | undefined;
  private readonly services = new Map<string, Service>();

  constructor(private readonly options: CoreOptions = {}) {
    this.journal = new Journal(options.journalLimit);
    this.delayMs = options.delayMs ?? 20;
  }

  /** Starts a service, which closes with the sandbox. */
  async serve(definition: ServiceDefinition): Promise<Service> {
    const port = definition.port ?? this.options.ports?.[definition.name];
    const service = new Service({ ...definition, port }, this, this.options.host ?? '127.0.0.1');
    await service.start();
    this.services.set(definition.name, service);
    return service;
  }

  service(name: string): Service {
    const service = this.services.get(name);
    if (!service) throw new Error(`The sandbox has no service ${name}, only ${[...this.services.keys()].join(', ')}`);
    return service;
  }

  async close(): Promise<void> {
    this.scheduler.close();
    await Promise.all([...this.services.values()].map((service) => service.stop()));
  }
}
