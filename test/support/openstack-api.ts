const microversions = { keystone: 'identity 3', nova: 'compute 2.79', cinder: 'volume 3.27', ironic: 'baremetal 1.82' };

export type ServiceName = keyof typeof microversions;

export interface RawReply {
  status: number;
  headers: Headers;
  /** The parsed JSON, if there was any. */
  body: ReturnType<typeof JSON.parse>;
}

export interface Account {
  keystoneUrl: string;
  username: string;
  password: string;
}

interface CatalogEntry {
  name: string;
  endpoints: { interface: string; url: string }[];
}

/** Plain calls to OpenStack as one user, sharing no code with the product's client. */
export class OpenStackApi {
  private constructor(
    private readonly token: string,
    private readonly catalog: CatalogEntry[],
  ) {}

  /** Scoped to the project that has the user's name. */
  static async logIn({ keystoneUrl, username, password }: Account) {
    const name = { name: username, domain: { id: 'default' } };
    const identity = { methods: ['password'], password: { user: { ...name, password } } };
    const reply = await send(
      'POST',
      `${keystoneUrl}/v3/auth/tokens`,
      {},
      { auth: { identity, scope: { project: name } } },
    );
    if (reply.status !== 201) throw new Error(`Keystone refused ${username}: ${JSON.stringify(reply.body)}`);
    return new OpenStackApi(reply.headers.get('x-subject-token')!, reply.body.token.catalog);
  }

  /** `path` follows the catalog's URL: `/servers`, `/volumes` or `/v1/nodes`. */
  send(service: ServiceName, method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const endpoints = this.catalog.find(({ name }) => name === service)?.endpoints;
    const url = endpoints?.find((endpoint) => endpoint.interface === 'public')?.url;
    if (!url) throw new Error(`The catalog has no ${service}`);
    const version =
      service === 'ironic'
        ? { 'x-openstack-ironic-api-version': microversions.ironic.split(' ')[1]! }
        : { 'openstack-api-version': microversions[service] };
    return send(method, url + path, { 'x-auth-token': this.token, ...version, ...headers }, body);
  }

  /** The body of a call that has to succeed. */
  async call(service: ServiceName, method: string, path: string, body?: unknown) {
    const reply = await this.send(service, method, path, body);
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${reply.status} ${JSON.stringify(reply.body)}`);
    return reply.body;
  }

  /** Each of these is undefined after a 404. */
  server = async (id: string) => (await this.find('nova', `/servers/${id}`))?.server;
  volume = async (id: string) => (await this.find('cinder', `/volumes/${id}`))?.volume;
  node = (id: string) => this.find('ironic', `/v1/nodes/${id}`);

  private async find(service: ServiceName, path: string) {
    const { status, body } = await this.send(service, 'GET', path);
    if (status !== 200 && status !== 404) throw new Error(`GET ${path}: ${status} ${JSON.stringify(body)}`);
    return status === 200 ? body : undefined;
  }
}

async function send(method: string, url: string, headers: object, body: unknown): Promise<RawReply> {
  const reply = await fetch(url, {
    method,
    headers: { accept: 'application/json', 'content-type': 'application/json', ...headers },
    body: body === undefined ? undefined : JSON.stringify(body),
  });
  const text = await reply.text();
  const isJson = text !== '' && reply.headers.get('content-type')?.includes('json');
  return { status: reply.status, headers: reply.headers, body: isJson ? JSON.parse(text) : undefined };
}
