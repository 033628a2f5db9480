const WORD = /(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+/g;
const QUOTING = /\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"/g;
/** The flags that say how to reach a machine. Others, such as `-N` and `-W`, would keep a script from running. */
const WITH_VALUE = /^-[oJFilpbBcm]/;
const ALONE = /^-[46ACaqx]+$/;
/** Often set beside `StrictHostKeyChecking=no`. Host keys are always checked, so it would fail every login. */
const NO_KNOWN_HOSTS = /^(-o)?UserKnownHostsFile[= ]+\/dev\/null$/i;

/** Ansible's ssh arguments, split as it splits them. Undefined if ssh cannot be given them as they are. */
export function sshArgumentsIn(text: string): string[] | undefined {
  if (/\{[{%]/.test(text) || text.replace(WORD, '').trim()) return undefined;
  const words = (text.match(WORD) ?? []).map((word) =>
    word.replace(
      QUOTING,
      (_, escaped?: string, single?: string, double: string = '') =>
        escaped ?? single ?? double.replace(/\\(["\\])/g, '$1'),
    ),
  );
  let wantsValue = false;
  for (const word of words) {
    if (!wantsValue && !WITH_VALUE.test(word) && !ALONE.test(word)) return undefined;
    wantsValue = !wantsValue && WITH_VALUE.test(word) && word.length === 2;
  }
  if (wantsValue) return undefined;
  return words.filter((word, index) => !NO_KNOWN_HOSTS.test(word === '-o' ? (words[index + 1] ?? '') : word));
}
