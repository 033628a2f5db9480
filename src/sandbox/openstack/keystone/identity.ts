import { randomBytes } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import { header, json, Refusal, type Request } from '../../core';

export interface Project {
  id: string;
  name: string;
}

export const projects = {
  demo: { id: 'd3a0c1f25b7e4c8f9a6d0e1b2c3d4e5f', name: 'demo' },
  admin: { id: 'ad31b7c90e2f4a6b8c5d7e9f0a1b2c3d', name: 'admin' },
  other: { id: '07be5a4c3d2e4f1a9b8c7d6e5f4a3b2c', name: 'other' },
} satisfies Record<string, Project>;

/** Each user has a project of the same name. `admin` has its role on all three. */
export type UserName = keyof typeof projects;

export interface User {
  id: string;
  name: UserName;
  password: string;
}

export interface Token {
  id: string;
  user: User;
  project: Project | undefined;
  expiresAt: number;
}

export interface Caller {
  projectId: string;
  admin: boolean;
}

export interface KeystoneOptions {
  tokenTtlMs?: number;
  /** All regions and interfaces lead to the same services. `['RegionOne']` by default. */
  regions?: string[];
  interfaces?: string[];
}

export function identityErrorBody(code: number, message: string): object {
  return { error: { code, title: STATUS_CODES[code], message } };
}

export function identityError(code: number, message: string, headers?: Record<string, string>): Refusal {
  return new Refusal(json(code, identityErrorBody(code, message), headers));
}

export function unauthorized(headers?: Record<string, string>): Refusal {
  return identityError(401, 'The request you have made requires authentication.', headers);
}

function user(name: UserName): User {
  return { id: `${name}-user-id`, name, password: `sandbox-${name}-password` };
}

/** Who may call: users, their credentials and their tokens. */
export class Identity {
  url = '';
  tokenTtlMs: number;
  readonly regions: string[];
  readonly interfaces: string[];
  readonly projects = projects;
  readonly users = { demo: user('demo'), admin: user('admin'), other: user('other') };
  /** Belongs to `demo`. */
  readonly applicationCredential = { id: 'a99c4ed05f6e4d7c8b9a0f1e2d3c4b5a', secret: 'sandbox-application-secret' };
  /** The catalog's URLs by service type. `{project}` stands for the token's project. */
  readonly endpoints = new Map<string, { name: string; url: string }>();
  private readonly tokens = new Map<string, Token>();

  constructor({ tokenTtlMs = 3_600_000, regions, interfaces }: KeystoneOptions = {}) {
    this.tokenTtlMs = tokenTtlMs;
    this.regions = regions ?? ['RegionOne'];
    this.interfaces = interfaces ?? ['public', 'internal', 'admin'];
  }

  /** A token for the user's own project, without a login. */
  token(name: UserName = 'demo'): string {
    return this.issue(this.users[name], projects[name]).id;
  }

  /** Every token so far, expired or not, for checking that none has leaked. */
  issuedTokens(): string[] {
    return [...this.tokens.keys()];
  }

  expireTokens(): void {
    for (const token of this.tokens.values()) token.expiresAt = 0;
  }

  issue(owner: User, project: Project | undefined, expiresAt = Date.now() + this.tokenTtlMs): Token {
    const token = { id: `gAAAAA${randomBytes(32).toString('base64url')}`, user: owner, project, expiresAt };
    this.tokens.set(token.id, token);
    return token;
  }

  validToken(id: string | undefined): Token | undefined {
    const token = this.tokens.get(id ?? '');
    return token && token.expiresAt > Date.now() ? token : undefined;
  }

  /** What each service's middleware does before its handlers. */
  authenticate(request: Request): Caller {
    const token = this.validToken(header(request, 'x-auth-token'));
    if (!token?.project) throw unauthorized({ 'www-authenticate': `Keystone uri="${this.url}"` });
    request.notes.user = token.user.name;
    return { projectId: token.project.id, admin: token.user.name === 'admin' };
  }
}

export function canSee(caller: Caller, resource: { projectId: string }): boolean {
  return caller.admin || caller.projectId === resource.projectId;
}

/** Even an admin lists only its own project, unless it asks for all. */
export function listsProject(caller: Caller, request: Request): (projectId: string) => boolean {
  const all = caller.admin && /^(1|true|)$/i.test(request.query.get('all_tenants') ?? 'false');
  const only = all ? request.query.get('project_id') : caller.projectId;
  return (projectId) => only === null || projectId === only;
}
