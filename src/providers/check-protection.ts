import { protectionLists } from '../config/protection';
import { MINUTE } from '../contract/duration';
import { messageOf } from '../contract/text';
import type { Finding } from '../model/stored/check';
import type { Listed } from './cloud';
import { isUnsupported } from './errors';
import type { Clouds } from './registry';

const TIMEOUT_MS = 2 * MINUTE;
const SUBJECT = 'Protection';

/** Names each entry of the two lists that matches nothing. `reached` are the clouds that answer. */
export async function checkProtection(clouds: Clouds, reached: string[]): Promise<Finding[]> {
  const { protections } = clouds;
  if (protectionLists.every((list) => protections.count(list) === 0)) return [];
  const gaps = new Set<string>();
  const signal = AbortSignal.timeout(TIMEOUT_MS);

  async function list(name: string): Promise<Listed[]> {
    const listings = reached.includes(name) ? Object.values(clouds.get(name).listings ?? {}) : undefined;
    const cannot = (why: string): Listed[] => {
      gaps.add(`cloud ${name} cannot be listed: ${why}`);
      return [];
    };
    if (!listings?.length) return cannot(listings ? 'its provider has no listings' : 'it failed its own check');
    const lists = listings.map((listing) =>
      listing({ purpose: 'act', signal }, {}).catch((error: unknown) =>
        // A cloud without the service has none of its resources.
        isUnsupported(error) ? [] : cannot(messageOf(error)),
      ),
    );
    return (await Promise.all(lists)).flat();
  }

  const unmatched = protections.unmatched((await Promise.all(clouds.names().map(list))).flat());
  if (unmatched.length === 0) return [['ok', SUBJECT, 'every entry matches something']];
  const where = gaps.size > 0 ? ' that could be listed' : '';
  return [
    ...unmatched.map(({ list, shown, line }) => `${shown} under ${list} (line ${line}) matches nothing${where}`),
    ...gaps,
  ].map((text) => ['note', SUBJECT, text]);
}
