/** Settings that cannot be used. The message says where and why, and never quotes a value. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
}

/** The code of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return typeof error === 'object' && error !== null && 'code' in error ? String(error.code) : undefined;
}
