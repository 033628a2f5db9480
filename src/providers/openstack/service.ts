import type { Location } from '../../contract/results';
import type { Call } from '../cloud';
import type { HttpRequest } from '../http/client';
import type { Reply } from '../http/reply';
import type { Query } from '../http/url';
import type { Account } from './identity';

export interface ServiceRequest {
  method: HttpRequest['method'];
  /** Segments below the service's versioned endpoint, such as `['nodes', id]`. Each is escaped. */
  path: string[];
  query?: Query;
  json?: unknown;
  timeoutMs?: number;
  maxBytes?: number;
}

/** One OpenStack API of one cloud and region. */
export interface Service {
  /**
   * Adds the endpoint, the credentials and the microversion, and returns the reply whatever its status. After a 401
   * it renews the token and resends. Throws an `Unauthorized` refusal if the login or the renewed token is
   * refused, and an `Unsupported` one if the cloud has no such service.
   */
  send(request: ServiceRequest, call: Call): Promise<Reply>;
  /** The minor number of the negotiated microversion. */
  microversion(call: Call): Promise<number>;
  /** That of the highest one on offer, which tells the release. Undefined where a gateway hides it. */
  highestMicroversion(call: Call): Promise<number | undefined>;
  location(call: Call): Promise<Location>;
  account(): Promise<Account>;
}
