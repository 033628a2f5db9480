import { z } from 'zod';
import type { AlertmanagerEntry } from '../../config/commands';
import type { Environment } from '../../config/environment';
import { fill, fillRegex } from '../../config/placeholders';
import { MINUTE } from '../../contract/duration';
import { oneLine } from '../../contract/text';
import type { Call } from '../cloud';
import type { HttpHeaders, HttpRequest } from '../http/client';
import type { Reply } from '../http/reply';
import { urlOf } from '../http/url';
import { type Machine, valuesOf } from './machine';
import { authorizationOf, clientFor } from './monitoring-api';
import { shortHash } from './short-hash';

export const SILENCE_MS = 15 * MINUTE;
/** Two renewals may fail before a silence lapses. */
export const RENEW_SILENCE_MS = 5 * MINUTE;
const AUTHOR = 'rackhand';
const MAX_LISTING_BYTES = 32 * 2 ** 20;

const silence = z.object({
  id: z.string(),
  createdBy: z.string(),
  comment: z.string(),
  startsAt: z.string(),
  matchers: z.array(z.looseObject({})),
  status: z.object({ state: z.string() }),
});
type Subject = Pick<Machine, 'cloud' | 'id'>;
type Silence = z.output<typeof silence>;
const failure = z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]);

/** An entry of `alertmanagers`. Making one throws `ConfigError` if its token is unusable. */
export class Alertmanager {
  readonly renewAfterMs = RENEW_SILENCE_MS;
  private readonly headers: HttpHeaders;

  constructor(
    private readonly entry: AlertmanagerEntry,
    env: Environment,
  ) {
    this.headers = authorizationOf(entry.node, env);
  }

  /** Makes no call. Throws a refusal if a placeholder cannot be filled in. */
  matchersFor(machine: Machine): AlertmanagerEntry['matchers'] {
    return this.entry.matchers.map((matcher) => ({
      ...matcher,
      value: (matcher.isRegex ? fillRegex : fill)(matcher.value, valuesOf(machine)),
    }));
  }

  /** Makes or renews the one silence that `owner`, such as a workflow's ID, has for this machine. Returns its ID. */
  async silence(machine: Machine, owner: string, call: Call): Promise<string> {
    const { own, now } = await this.find(machine, owner, call);
    const [kept] = own;
    const json = {
      // Any change to the stored start or matchers would make a new silence. A start in the past means "now".
      id: kept?.id,
      startsAt: kept?.startsAt ?? new Date(now - MINUTE).toISOString(),
      matchers: kept?.matchers ?? this.matchersFor(machine),
      endsAt: new Date(now + SILENCE_MS).toISOString(),
      createdBy: AUTHOR,
      comment: `${machine.name} is under maintenance by ${oneLine(owner, 200)} ${markOf(machine, owner)}`,
    };
    const { silenceID } = (await this.send('POST', ['silences'], call, json)).parse(
      z.object({ silenceID: z.string() }),
    );
    // Nothing makes a creation unique, so a try that overlapped this one may have made another.
    const [first, ...extra] = silenceID === kept?.id ? own : (await this.find(machine, owner, call)).own;
    await this.expire(extra, call);
    return first?.id ?? silenceID;
  }

  /** Ends that silence, if there is one. */
  async end(machine: Subject, owner: string, call: Call): Promise<void> {
    await this.expire((await this.find(machine, owner, call)).own, call);
  }

  /** A cheap read. Returns a line about what was reached. */
  async check(call: Call): Promise<string> {
    const reply = await this.send('GET', ['status'], call);
    const { versionInfo } = reply.parse(z.object({ versionInfo: z.object({ version: z.string() }) }));
    return `Alertmanager ${oneLine(versionInfo.version, 40)} at ${this.entry.url.origin}`;
  }

  /** `now` is on the server's clock. */
  private async find(machine: Subject, owner: string, call: Call): Promise<{ own: Silence[]; now: number }> {
    const reply = await this.send('GET', ['silences'], call);
    const mark = markOf(machine, owner);
    const own = reply
      .parse(z.array(silence))
      .filter(
        ({ createdBy, comment, status }) =>
          createdBy === AUTHOR && comment.includes(mark) && status.state !== 'expired',
      )
      .sort((a, b) => (a.id < b.id ? -1 : 1));
    return { own, now: Date.parse(reply.header('date') ?? '') || Date.now() };
  }

  private async expire(silences: Silence[], call: Call): Promise<void> {
    for (const { id } of silences) await this.send('DELETE', ['silence', id], call);
  }

  private async send(method: HttpRequest['method'], path: string[], call: Call, json?: object): Promise<Reply> {
    const url = urlOf(this.entry.url, ['api', 'v2', ...path]);
    const reply = await clientFor('Alertmanager').send(
      { method, url, json, headers: this.headers, maxBytes: MAX_LISTING_BYTES },
      call,
    );
    if (reply.ok) return reply;
    // A silence can be lost between the listing and the write. The next try lists again.
    throw reply.status === 404 && method !== 'GET'
      ? reply.busy('the silence is gone')
      : reply.error(reply.match(failure));
  }
}

function markOf({ cloud, id }: Subject, owner: string): string {
  return `[${shortHash([cloud, id, owner], 24)}]`;
}
