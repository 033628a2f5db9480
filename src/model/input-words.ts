import { oneLine } from '../contract/text';
import { withoutCredentials } from './url-credentials';

/** The fields that a plan shows in other ways. */
const SHOWN_APART = ['cloud', 'kind', 'max', 'serverId', 'hostId', 'hooks', 'approvedEffects', 'reason', 'requestedBy'];

/** Each field that an input or a selection gives, such as `erase: false`. A new field needs no words of its own. */
export function fieldWords(given: object, except: string[] = []): string[] {
  return Object.entries(given)
    .filter(([key, value]) => value !== null && value !== undefined && ![...SHOWN_APART, ...except].includes(key))
    .map(([key, value]) => `${key}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .map((words) => oneLine(withoutCredentials(words), 300));
}
