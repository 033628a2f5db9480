import type { Environment } from '../config/environment';
import type { CloudSettings } from '../config/rackhand-config';
import type { Secrets } from '../config/secrets';
import type { Cloud } from './cloud';
import type { Ssh } from './commands/ssh';
import type { HttpClient, HttpOptions } from './http/client';

/** What a provider is given to build one cloud. */
export interface CloudKit {
  /** An HTTP client that draws on this cloud's rate limiter and reports to its metrics. */
  http(options: HttpOptions): HttpClient;
  secrets: Secrets;
  ssh: Ssh;
}

/** Builds a cloud without calling it. Throws `ConfigError` if its settings are unusable. */
export type CloudOpener = (kit: CloudKit) => Cloud;

export interface Provider {
  /** The value of `provider` in rackhand.yaml. */
  readonly name: string;
  /**
   * The cloud of this name that exists with no Rackhand configuration, if there is one. Throws `ConfigError` if a
   * file that might hold it is unreadable.
   */
  find(cloudName: string, env: Environment): CloudOpener | undefined;
  /** The names that `find` knows. Throws like `find`. */
  list(env: Environment): string[];
  /** A cloud that rackhand.yaml declares. */
  declare(settings: CloudSettings, env: Environment): CloudOpener;
}
