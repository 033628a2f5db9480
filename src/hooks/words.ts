import { oneLine } from '../contract/text';
import { type HookSpec, hookTitle } from '.';

/** Such as "webhook tickets". A hook's flags permit losses, such as `deleteEmptyDirData`, so an approver must see them. */
export function hookWords(spec: HookSpec): string {
  const flags = Object.entries(spec).flatMap(([key, value]) => (value === true ? [`with ${key}`] : []));
  return [oneLine(hookTitle(spec), 200), ...flags].join(', ');
}
