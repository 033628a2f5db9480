/** A short name fits a full one that begins with it. Two full names that differ are two machines. */
export function isSameMachine(host: string, names: string[]): boolean {
  const own = partsOf(host);
  const alike = names.map(partsOf).filter(({ label }) => label === own.label);
  const domains = alike.map(({ domain }) => domain).filter(Boolean);
  return alike.length > 0 && (!own.domain || domains.length === 0 || domains.includes(own.domain));
}

function partsOf(name: string): { label: string; domain: string } {
  const [label = '', ...domain] = name.toLowerCase().replace(/\.$/, '').split('.');
  return { label, domain: domain.join('.') };
}
