/** What JavaScript throws at a mistake in the code. The errors of providers and settings have classes of their own. */
export function isBug(error: unknown): error is Error {
  return error instanceof Error && ['TypeError', 'ReferenceError', 'RangeError', 'SyntaxError'].includes(error.name);
}
