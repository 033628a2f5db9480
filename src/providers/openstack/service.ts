import { SECOND } from '../../contract/duration';
import type { Location } from '../../contract/results';
import type { Call } from '../cloud';
import { changingNothing, Refusal } from '../errors';
import type { HttpClient, HttpRequest } from '../http/client';
import type { Reply } from '../http/reply';
import { type Query, urlOf } from '../http/url';
import type { Route } from './access';
import type { Api } from './apis';
import { endpointOf } from './endpoint';
import { faultOf } from './faults';
import type { Identity, Session } from './identity';
import { offeredVersion } from './microversion';

export interface ServiceRequest extends Pick<HttpRequest, 'method' | 'json' | 'timeoutMs' | 'maxBytes'> {
  /** Segments below the service's versioned endpoint, such as `['nodes', id]`. Each is escaped. */
  path: string[];
  query?: Query;
}

/** A new token can be revoked before its first use too, as in a key rotation, and that is no verdict on the credentials. */
const MAX_RENEWALS = 2;
/** While a service refuses every new token, more logins would not help. */
const RENEWAL_PAUSE_MS = 30 * SECOND;

/** One OpenStack API of one cloud and region. */
export class Service {
  private minor?: Promise<number>;
  private highest?: number;
  private noRenewalUntil = 0;

  constructor(
    readonly api: Api,
    private readonly route: Route,
    private readonly identity: Identity,
    private readonly http: HttpClient,
  ) {}

  /**
   * Adds the endpoint, the credentials and the microversion, and returns the reply whatever its status. After a 401
   * it renews the token and resends. Throws an `Unauthorized` refusal if the login or the renewed token is
   * refused, and an `Unsupported` one if the cloud has no such service.
   */
  async send(request: ServiceRequest, call: Call): Promise<Reply> {
    const minor = await changingNothing(this.microversion());
    const reply = await this.sendAt(minor, request, call);
    const offered = reply.status === 406 ? offeredVersion(reply, this.api.preferred) : undefined;
    if (offered === undefined || offered === minor) return reply;
    this.minor = Promise.resolve(offered);
    this.highest = offeredVersion(reply, Infinity);
    return this.sendAt(offered, request, call);
  }

  /** The minor number of the negotiated microversion. */
  microversion(): Promise<number> {
    this.minor ??= this.negotiate().catch((error: unknown) => {
      this.minor = undefined;
      throw error;
    });
    return this.minor;
  }

  /** That of the highest one on offer, which tells the release. Undefined where a gateway hides it. */
  async highestMicroversion(): Promise<number | undefined> {
    await this.microversion();
    return this.highest;
  }

  async location(): Promise<Location> {
    const session = await this.identity.session();
    const { region } = endpointOf(this.api, this.route, session);
    const project = session.project?.name ?? session.project?.id;
    return { ...(project && { project }), ...(region && { region }) };
  }

  /** What the token is good for. Without Keystone, nothing is known. */
  async account(): Promise<{ projectId?: string; roles: string[] }> {
    const { project, roles = [] } = await this.identity.session();
    return { projectId: project?.id, roles };
  }

  private async negotiate(): Promise<number> {
    const { api } = this;
    const session = await this.identity.session();
    const url = urlOf(endpointOf(api, this.route, session).versionRoot, ['']);
    const reply = await this.http.send({ method: 'GET', url, headers: session.headers }, { purpose: 'write' });
    if (api.name !== 'Ironic' && reply.header('x-openstack-ironic-api-maximum-version')) {
      throw new Refusal('Unsupported', `This cloud has no ${api.name}: its endpoint is Ironic's.`);
    }
    this.highest = offeredVersion(reply, Infinity);
    // Gateways often hide the version document. If the guess is too new, a 406 names the range.
    return offeredVersion(reply, api.preferred) ?? api.preferred;
  }

  private async sendAt(minor: number, { path, query, ...rest }: ServiceRequest, call: Call): Promise<Reply> {
    const sendAs = (session: Session): Promise<Reply> => {
      const url = urlOf(endpointOf(this.api, this.route, session).base, path, query);
      return this.http.send({ ...rest, url, headers: { ...session.headers, ...this.api.versionHeader(minor) } }, call);
    };
    let session: Session | undefined = await changingNothing(this.identity.session());
    let reply = await sendAs(session);
    const mayRenew = Date.now() >= this.noRenewalUntil;
    for (let renewals = 0; reply.status === 401 && mayRenew && renewals < MAX_RENEWALS; renewals++) {
      session = await changingNothing(this.identity.renew(session));
      if (!session) break;
      reply = await sendAs(session);
    }
    if (reply.ok) this.noRenewalUntil = 0;
    if (reply.status !== 401) return reply;
    if (mayRenew) this.noRenewalUntil = Date.now() + RENEWAL_PAUSE_MS;
    throw reply.refusal('Unauthorized', faultOf(reply)?.message ?? 'the credentials were refused');
  }
}
