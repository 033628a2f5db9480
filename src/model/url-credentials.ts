const USER_INFO = /(:\/\/)[^/\s?#]*@/g;
const SIGNING_PARAMETER =
  /([?&][\w-]{0,30}(?:sig|token|secret|password|credential|expires|amz-date|api_?key|accesskey)[\w-]{0,30}=)[^&\s'"]*/gi;

/** Drops the user, password and signature from every URL in the text. */
export function withoutCredentials(text: string): string {
  return text.replace(USER_INFO, '$1').replace(SIGNING_PARAMETER, '$1hidden');
}
