import { z } from 'zod';
import { header, json, Router, type Reply, type Request, type ServiceDefinition } from '../../core';
import { microseconds, parseBody, requestIdOf, withHeaders } from '../conventions';
import {
  identityError,
  identityErrorBody,
  projects,
  unauthorized,
  type Identity,
  type Project,
  type Token,
  type User,
} from './identity';

const DOMAIN = { id: 'default', name: 'Default' };

const named = z.object({ id: z.string().optional(), name: z.string().optional() });
const reference = named.extend({ domain: named.optional() });
const login = z.object({
  auth: z.object({
    identity: z.object({
      methods: z.array(z.string()).min(1),
      password: z.object({ user: reference.extend({ password: z.string() }) }).optional(),
      token: z.object({ id: z.string() }).optional(),
      application_credential: z.object({ id: z.string(), secret: z.string() }).optional(),
    }),
    scope: z.object({ project: reference.optional() }).optional(),
  }),
});
type Reference = z.infer<typeof reference>;
type Auth = z.infer<typeof login>['auth'];

export function keystoneApi(identity: Identity): ServiceDefinition {
  const router = new Router()
    .on('GET', '/', (request) => json(300, { versions: { values: [version(request)] } }))
    .on('GET', '/v3', (request) => json(200, { version: version(request) }))
    .on('POST', '/v3/auth/tokens', (request) => logIn(identity, request), { write: false })
    .on('GET', '/v3/auth/tokens', (request) => validate(identity, request))
    .on('GET', '/v3/auth/catalog', (request) =>
      json(200, { catalog: catalog(identity, identity.authenticate(request).projectId) }),
    );
  return {
    name: 'keystone',
    router,
    errorBody: identityErrorBody,
    around: async (request, next) => withHeaders(await next(), { 'x-openstack-request-id': requestIdOf(request) }),
  };
}

function version({ origin }: Request): object {
  return {
    id: 'v3.14',
    status: 'stable',
    updated: '2020-04-07T00:00:00Z',
    links: [{ rel: 'self', href: `${origin}/v3/` }],
  };
}

function logIn(identity: Identity, request: Request): Reply {
  const { auth } = parseBody(login, request.body, identityError);
  return tokenReply(201, identity, grant(identity, auth), auth.identity.methods);
}

function validate(identity: Identity, request: Request): Reply {
  if (!identity.validToken(header(request, 'x-auth-token'))) throw unauthorized();
  const token = identity.validToken(header(request, 'x-subject-token'));
  if (!token) throw identityError(404, 'Failed to validate token');
  return tokenReply(200, identity, token, ['token']);
}

function grant(identity: Identity, { identity: proof, scope }: Auth): Token {
  const [method] = proof.methods;
  if (method === 'password' && proof.password) {
    const user = lookUp(Object.values(identity.users), proof.password.user, 'user');
    if (user.password !== proof.password.user.password) throw unauthorized();
    return identity.issue(user, scopeFor(user, scope?.project));
  }
  if (method === 'token' && proof.token) {
    const parent = identity.validToken(proof.token.id);
    if (!parent) throw identityError(404, 'Failed to validate token');
    return identity.issue(parent.user, scopeFor(parent.user, scope?.project), parent.expiresAt);
  }
  if (method === 'application_credential' && proof.application_credential) {
    const { id, secret } = proof.application_credential;
    if (id !== identity.applicationCredential.id)
      throw identityError(404, `Could not find Application Credential: ${id}.`);
    if (secret !== identity.applicationCredential.secret || scope) throw unauthorized();
    return identity.issue(identity.users.demo, projects.demo);
  }
  throw identityError(401, 'Attempted to authenticate with an unsupported method.');
}

function scopeFor(user: User, wanted: Reference | undefined): Project | undefined {
  if (!wanted) return undefined;
  const project = lookUp(Object.values(projects), wanted, 'project');
  if (user.name !== 'admin' && user.name !== project.name) throw unauthorized();
  return project;
}

function lookUp<T extends { id: string; name: string }>(
  candidates: T[],
  { id, name, domain }: Reference,
  kind: string,
): T {
  if (id === undefined && !domain) {
    const advice = 'The server could not comply with the request since it is either malformed or otherwise incorrect.';
    throw identityError(400, `Expecting to find domain in ${kind}. ${advice}`);
  }
  const inDomain = domain?.id === DOMAIN.id || domain?.name?.toLowerCase() === DOMAIN.id;
  const found = candidates.find((each) => (id === undefined ? inDomain && each.name === name : each.id === id));
  if (!found) throw unauthorized();
  return found;
}

function tokenReply(status: number, identity: Identity, token: Token, methods: string[]): Reply {
  const { user, project } = token;
  const role = user.name === 'admin' ? 'admin' : 'member';
  const body = {
    methods,
    user: { id: user.id, name: user.name, domain: DOMAIN },
    issued_at: `${microseconds(Date.now())}Z`,
    expires_at: `${microseconds(token.expiresAt)}Z`,
    ...(project && {
      project: { ...project, domain: DOMAIN },
      roles: [{ id: role, name: role }],
      catalog: catalog(identity, project.id),
    }),
  };
  return json(status, { token: body }, { 'x-subject-token': token.id });
}

function catalog(identity: Identity, projectId: string): object[] {
  return [...identity.endpoints].map(([type, { name, url }]) => ({
    id: name,
    type,
    name,
    endpoints: identity.regions.flatMap((region) =>
      identity.interfaces.map((kind) => ({
        id: `${name}-${region}-${kind}`,
        interface: kind,
        region,
        region_id: region,
        url: url.replace('{project}', projectId),
      })),
    ),
  }));
}
