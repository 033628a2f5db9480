import { SECOND } from '../../contract/duration';
import type { Location } from '../../contract/results';
import type { Call } from '../cloud';
import { CallFailure, Refusal } from '../errors';
import type { HttpClient } from '../http/client';
import type { Reply } from '../http/reply';
import { urlOf } from '../http/url';
import type { Route } from './access';
import type { Api } from './apis';
import { endpointOf } from './endpoint';
import { faultOf } from './faults';
import type { Account, Identity, Session } from './identity';
import { offeredVersion } from './microversion';
import type { Service, ServiceRequest } from './service';

/** A new token can be revoked before its first use too, as in a key rotation, and that is no verdict on the credentials. */
const MAX_RENEWALS = 2;
/** While a service refuses every new token, more logins would not help. */
const RENEWAL_PAUSE_MS = 30 * SECOND;

export class ApiService implements Service {
  private minor?: Promise<number>;
  private highest?: number;
  private noRenewalUntil = 0;

  constructor(
    private readonly api: Api,
    private readonly route: Route,
    private readonly identity: Identity,
    private readonly http: HttpClient,
  ) {}

  async send(request: ServiceRequest, call: Call): Promise<Reply> {
    const minor = await beforeSending(this.microversion());
    const reply = await this.sendAt(minor, request, call);
    const offered = reply.status === 406 ? offeredVersion(reply, this.api.preferred) : undefined;
    if (offered === undefined || offered === minor) return reply;
    this.minor = Promise.resolve(offered);
    this.highest = offeredVersion(reply, Infinity);
    return this.sendAt(offered, request, call);
  }

  microversion(): Promise<number> {
    this.minor ??= this.negotiate().catch((error: unknown) => {
      this.minor = undefined;
      throw error;
    });
    return this.minor;
  }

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

  async account(): Promise<Account> {
    const { project, roles = [] } = await this.identity.session();
    return { projectId: project?.id, roles };
  }

  private async negotiate(): Promise<number> {
    const { api } = this;
    if (api.preferred === 0) return 0;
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
    let session: Session | undefined = await beforeSending(this.identity.session());
    let reply = await sendAs(session);
    const mayRenew = Date.now() >= this.noRenewalUntil;
    for (let renewals = 0; reply.status === 401 && mayRenew && renewals < MAX_RENEWALS; renewals++) {
      session = await beforeSending(this.identity.renew(session));
      if (!session) break;
      reply = await sendAs(session);
    }
    if (reply.ok) this.noRenewalUntil = 0;
    if (reply.status !== 401) return reply;
    if (mayRenew) this.noRenewalUntil = Date.now() + RENEWAL_PAUSE_MS;
    throw reply.refusal('Unauthorized', faultOf(reply)?.message ?? 'the credentials were refused');
  }
}

/** Whatever became of a login or a version lookup, the request that needed it has changed nothing. */
async function beforeSending<Value>(preparation: Promise<Value>): Promise<Value> {
  try {
    return await preparation;
  } catch (error) {
    throw error instanceof CallFailure ? new CallFailure(error.message, { ...error.options, harmless: true }) : error;
  }
}
