import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { removeFolder } from '../support/remove-folder';

const root = mkdtempSync(join(tmpdir(), 'rackhand-config-'));
afterAll(() => removeFolder(root));

/** A new folder with these files, removed after the test file. */
export function folderWith(files: Record<string, string | Buffer> = {}): string {
  const folder = mkdtempSync(join(root, 'case-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function fileWith(content: string | Buffer): string {
  return join(folderWith({ 'file.yaml': content }), 'file.yaml');
}
