export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const units: [RegExp, number][] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
];

/**
 * Reads "90s", "20 minutes" and Go's "1h30m0s" as milliseconds. Duration libraries skip what they do not
 * understand, and a misread deadline is worse than a refused one.
 */
export function parseDuration(text: string): number | undefined {
  const source = text.trim().toLowerCase();
  if (source === '' || source.length > 100 || mayMeanMonths(text)) return undefined;
  const term = /(\d+(?:\.\d+)?|\.\d+) *([a-z]+) */y;
  let total = 0;
  while (term.lastIndex < source.length) {
    const [, amount, unit] = term.exec(source) ?? [];
    const scale = units.find(([names]) => names.test(unit ?? ''))?.[1];
    if (scale === undefined) return undefined;
    total += Number(amount) * scale;
  }
  return Math.round(total);
}

/** A capital "M" is months in many tools. */
export function mayMeanMonths(text: string): boolean {
  return /\d *M(?![a-zA-Z])/.test(text);
}

/** A short, rounded form for people, such as "1h 30m". */
export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${Math.round(ms)}ms`;
  const seconds = Math.round(ms / SECOND);
  const parts: [number, string][] = [
    [Math.floor(seconds / 86_400), 'd'],
    [Math.floor(seconds / 3600) % 24, 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ];
  return parts
    .filter(([amount]) => amount > 0)
    .slice(0, 2)
    .map(([amount, unit]) => `${amount}${unit}`)
    .join(' ');
}
