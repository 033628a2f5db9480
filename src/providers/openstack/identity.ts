import { z } from 'zod';
import { remember } from '../../config/redaction';
import { MINUTE, SECOND } from '../../contract/duration';
import { CallFailure, Refusal } from '../errors';
import { lenient } from '../fields';
import type { HttpClient } from '../http/client';
import type { Reply } from '../http/reply';
import { urlOf } from '../http/url';
import type { DirectAuth, KeystoneAuth } from './auth-settings';
import { faultOf } from './faults';

const RENEWAL_MARGIN_MS = 2 * MINUTE;
/** Keystone may lock an account after a few refused logins, so all callers share one refusal for this long. */
const REFUSAL_PAUSE_MS = 30 * SECOND;
const OUTAGE_PAUSE_MS = SECOND;

const catalogEntry = z.object({
  type: z.string().nullish(),
  endpoints: z
    .array(
      z.object({
        interface: z.string().nullish(),
        region: z.string().nullish(),
        region_id: z.string().nullish(),
        url: z.string().nullish(),
      }),
    )
    .nullish(),
});

const tokenReply = z.object({
  token: z.object({
    issued_at: z.string().nullish(),
    expires_at: z.string().nullish(),
    project: z.object({ id: z.string(), name: z.string().nullish() }).nullish(),
    roles: lenient(z.array(z.object({ name: z.string() }))),
    catalog: z.array(catalogEntry).nullish(),
  }),
});

export interface Session {
  headers: Record<string, string>;
  project?: { id: string; name?: string | null };
  roles?: string[];
  catalog?: z.output<typeof catalogEntry>[];
}

/** The credentials that all APIs of one cloud share. */
export interface Identity {
  session(): Promise<Session>;
  /** Logs in afresh, since a token outlives the credentials that it was issued for. */
  logIn(): Promise<unknown>;
  /** Another session after a service answered 401 to this one, if another could fare better. */
  renew(refused: Session): Promise<Session | undefined>;
}

export function directIdentity({ headers }: DirectAuth): Identity {
  return {
    session: () => Promise.resolve({ headers }),
    logIn: () => Promise.resolve(),
    renew: () => Promise.resolve(undefined),
  };
}

interface Token {
  session: Session;
  renewAt: number;
  expiresAt: number;
}

/** Holds one token, and logs in once however many callers need a new one. */
export class Keystone implements Identity {
  private held?: Token;
  private pending?: Promise<Session>;
  private setback?: { error: Error; until: number };

  constructor(
    private readonly auth: KeystoneAuth,
    private readonly http: HttpClient,
  ) {}

  async session(): Promise<Session> {
    const { held } = this;
    if (held && Date.now() < held.renewAt) return held.session;
    try {
      return await this.logIn();
    } catch (error) {
      // An early renewal that fails need not stop work while the old token lasts.
      if (held && held === this.held && Date.now() < held.expiresAt) return held.session;
      throw error;
    }
  }

  renew(refused: Session): Promise<Session | undefined> {
    if (this.held?.session === refused) this.held = undefined;
    return this.session();
  }

  logIn(): Promise<Session> {
    if (this.setback && Date.now() < this.setback.until) return Promise.reject(this.setback.error);
    this.pending ??= this.requestToken()
      .catch((error: unknown) => {
        if (error instanceof Refusal) this.setback = { error, until: Date.now() + REFUSAL_PAUSE_MS };
        if (error instanceof CallFailure) {
          this.setback = { error, until: Date.now() + (error.options.retryAfterMs ?? OUTAGE_PAUSE_MS) };
        }
        throw error;
      })
      .finally(() => (this.pending = undefined));
    return this.pending;
  }

  private async requestToken(): Promise<Session> {
    const url = urlOf(this.auth.url, ['auth', 'tokens']);
    const began = Date.now();
    // It serves every caller, so it carries no one caller's signal.
    const reply = await this.http.send(
      { method: 'POST', url, json: { auth: this.auth.request } },
      { purpose: 'write' },
    );
    const id = reply.orThrow(loginError).header('x-subject-token');
    if (!id) throw reply.callFailure('the reply has no token');
    remember(id);
    const { token } = reply.parse(tokenReply);
    const session = {
      headers: { 'x-auth-token': id },
      project: token.project ?? undefined,
      roles: token.roles?.map(({ name }) => name),
      catalog: token.catalog ?? undefined,
    };
    // Measured on Keystone's clock, which may differ from ours. Without a usable expiry, a 401 prompts the renewal.
    const stated = Date.parse(token.expires_at ?? '') - (Date.parse(token.issued_at ?? '') || began);
    const lifeMs = stated > 0 ? stated : Infinity;
    const expiresAt = began + lifeMs;
    this.held = { session, expiresAt, renewAt: expiresAt - Math.min(RENEWAL_MARGIN_MS, lifeMs / 2) };
    return session;
  }
}

function loginError(reply: Reply): Error {
  const reason = faultOf(reply)?.message;
  // An unknown application credential is a 404, and a malformed scope a 400.
  const refused = reason !== undefined && [400, 403, 404].includes(reply.status);
  return refused ? reply.refusal('Unauthorized', reason) : reply.error(reason);
}
