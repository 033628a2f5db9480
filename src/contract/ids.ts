const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export function isUuid(text: string): boolean {
  return UUID.test(text);
}

/** Drops the spaces around a pasted ID, and lower-cases a UUID or `zone/uuid`. Names keep their case. */
export function normaliseId(text: string): string {
  const id = text.trim();
  const parts = id.split('/');
  return parts.length <= 2 && isUuid(parts.at(-1) ?? '') ? id.toLowerCase() : id;
}

/** Equal for all spellings of one ID: a UUID loses its zone. */
export function bareId(text: string): string {
  const id = text.trim().toLowerCase();
  const last = id.slice(id.lastIndexOf('/') + 1);
  return isUuid(last) ? last : id;
}

/** The ID as effects give it. A host's name keeps its letter case. */
export function plainId(given: string): string {
  return isUuid(bareId(given)) ? bareId(given) : normaliseId(given);
}
