import type { Journal, JournalRecord } from '../../sandbox';

export interface Moment {
  at: number;
  who: string;
  text: string;
}

const SHOWN_FIELDS = ['state', 'maintenance'];

/** What the provider recorded about these resources: writes, refused reads and changes of state. */
export function providerTimeline(journal: Journal, cast: Record<string, string>, since: number): Moment[] {
  const named = (text: string): string =>
    Object.entries(cast).reduce((result, [id, name]) => result.replaceAll(id, `{${name}}`), text);
  const moments = journal.records.flatMap((record) => {
    const name = cast[record.resource ?? ''];
    const text = name && describe(record, name);
    const at = record.kind === 'change' ? record.at : record.receivedAt;
    return text && at >= since ? [{ at, who: record.service, text: named(text) }] : [];
  });
  return moments.filter(({ text }, index) => text !== moments[index - 1]?.text);
}

function describe(record: JournalRecord, name: string): string | undefined {
  if (record.kind === 'change') {
    if (record.field === 'server') return `${name}: ${record.to ? 'held by the server' : 'free'}`;
    if (!SHOWN_FIELDS.includes(record.field)) return undefined;
    const what = record.field === 'state' ? name : `${name} ${record.field}`;
    return `${what}: ${record.to ?? 'gone'}${record.cause === 'rival' ? ' (by a rival)' : ''}`;
  }
  if (!record.write && (record.status ?? 0) < 400) return undefined;
  const path = record.path.replace(/^.*?(?=\/(servers|nodes|machines|devices)\b)/, '');
  const { target, action } = (record.body ?? {}) as Record<string, unknown>;
  const verb = [target, action, record.query.op].find((word) => typeof word === 'string');
  return `${record.method} ${path}${verb ? ` (${verb})` : ''} -> ${record.status ?? 'no answer'}`;
}
