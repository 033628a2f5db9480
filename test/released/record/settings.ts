// The rackhand.yaml beside this file has every key. Add each new one to it.
import { constants, copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { version } from '../../../package.json';

test("this version's rackhand.yaml", () => {
  const folder = join(__dirname, '..', version);
  mkdirSync(folder, { recursive: true });
  const copy = () =>
    copyFileSync(join(__dirname, 'rackhand.yaml'), join(folder, 'rackhand.yaml'), constants.COPYFILE_EXCL);
  expect(copy).not.toThrow();
});
