const MIN_FRAGMENT_LENGTH = 8;
const MAX_WHOLE_LENGTH = 16_384;
const SECRET_ASSIGNMENT = /(?:pass|pwd|secret|token|key)[\w-]{0,30}["']?\s{0,8}[:=]\s{0,8}["']?([^\s"']{4,})/gi;
const PYTHON_ESCAPES: Record<string, string> = { '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** The forms in which a provider may send a secret back. */
export function echoesOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  // The round trip replaces lone surrogates, which URL encoding refuses.
  const text = bytes.toString();
  const wholes = text.length <= MAX_WHOLE_LENGTH ? [text, text.trim()] : [];
  const spellings = [...new Set([...wholes, ...partsOf(text)])].flatMap(spellingsOf);
  return [...new Set([...spellings, ...base64Of(bytes)])].filter((form) => form.trim() !== '');
}

/** A parser that dislikes user data quotes one line of it, or one value. */
function partsOf(text: string): string[] {
  const lines = text.trim().split(/[\r\n]+/);
  if (lines.length === 1 && text.length <= MAX_WHOLE_LENGTH) return [];
  const telling = lines.map((line) => line.trim()).filter((line) => line.length >= MIN_FRAGMENT_LENGTH);
  return [...telling, ...[...text.matchAll(SECRET_ASSIGNMENT)].map((match) => match[1] ?? '')];
}

function spellingsOf(text: string): string[] {
  if (/^[\w.-]*$/.test(text)) return [text];
  const json = jsonEscaped(text);
  const asciiJson = json.replace(/[^ -~]/g, unicodeEscape);
  const goJson = json.replace(/[<>&]/g, unicodeEscape);
  const reprs = [
    pythonEscaped(text),
    pythonEscaped(Buffer.from(text).toString('latin1')).replace(/[^ -~]/g, hexEscape),
  ];
  const escaped = [json, asciiJson, goJson, ...reprs, ...reprs.map((repr) => repr.replaceAll("'", "\\'"))];
  const component = encodeURIComponent(text);
  const strict = component.replace(/[!'()*]/g, (character) => `%${hexOf(character, 2).toUpperCase()}`);
  const form = new URLSearchParams({ v: text }).toString().slice('v='.length);
  const inUrls = [component, strict, strict.replaceAll('%20', '+'), strict.replaceAll('%2F', '/'), form];
  // OpenStack wraps one service's error in another's JSON, which escapes it twice.
  return [text, ...escaped, ...escaped.map(jsonEscaped), ...inUrls];
}

/** Inside a longer value, such as a Basic header, the secret may start at any of three offsets in a group. */
function base64Of(bytes: Buffer): string[] {
  const embedded = [0, 1, 2].map((offset) => {
    const encoded = Buffer.concat([Buffer.alloc(offset), bytes]).toString('base64');
    return encoded.slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6));
  });
  const forms = [bytes.toString('base64'), ...embedded.filter((form) => form.length >= MIN_FRAGMENT_LENGTH)];
  return forms.flatMap((form) => [form, form.replaceAll('+', '-').replaceAll('/', '_')]);
}

function jsonEscaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function pythonEscaped(text: string): string {
  return text.replace(/[\\\p{Cc}]/gu, (character) => PYTHON_ESCAPES[character] ?? hexEscape(character));
}

function unicodeEscape(character: string): string {
  return `\\u${hexOf(character, 4)}`;
}

function hexEscape(character: string): string {
  return `\\x${hexOf(character, 2)}`;
}

function hexOf(character: string, digits: number): string {
  return character.charCodeAt(0).toString(16).padStart(digits, '0');
}
