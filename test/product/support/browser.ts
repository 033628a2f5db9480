import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const OFFLINE_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export function findChromium() {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  return process.env.CHROMIUM_PATH || onPath.find((path) => existsSync(path));
}

export function launch() {
  const executablePath = findChromium();
  if (!executablePath) throw new Error('No Chromium: put it on PATH, or set CHROMIUM_PATH.');
  return chromium.launch({ executablePath, args: OFFLINE_FLAGS });
}

/** A page that can reach the dev server's UI and nothing else. */
export async function openPage(browser: Browser) {
  const ui = new URL(process.env.RACKHAND_TEST_UI!);
  const context = await browser.newContext({ viewport: { width: 1360, height: 1100 }, locale: 'en-US' });
  await context.route(
    (url) => url.origin !== ui.origin,
    (route) => route.abort(),
  );
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  return page;
}
