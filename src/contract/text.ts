/** Makes somebody else's text fit in one line of a message. */
export function oneLine(text: string, maxLength = 500): string {
  const flat = text
    .slice(0, maxLength * 8)
    .replace(/[\s\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]+/gu, ' ')
    .trim();
  if (flat.length <= maxLength) return flat;
  return `${flat.slice(0, maxLength - 1).replace(/\p{Cs}$/u, '')}…`;
}

/** `JSON.stringify` lets C1 controls and direction marks through, and they can steer a terminal or reorder a line. */
export function withControlsEscaped(json: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return json.replace(/[\u007f-\u009f\u2028\u2029\p{Bidi_Control}]/gu, escape);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The size of a value as Temporal stores it. */
export function jsonBytes(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value) ?? '').length;
}

/** One line that takes at most this many bytes of a payload. */
export function cutTo(bytes: number, text: string): string {
  const line = oneLine(text, bytes - 10);
  return jsonBytes(line) <= bytes ? line : oneLine(line, Math.floor(bytes / 3) - 1);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function firstOf(lines: string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `and ${lines.length - most} more`] : lines;
}
