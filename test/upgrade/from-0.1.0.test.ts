import { useRig } from '../support/rig';
import { secretFiles } from '../workflows/hosts/sites';
import { takeOver } from './takeover';
import { firstWork } from './work-of-0.1.0';

takeOver(useRig({ workers: 0, files: secretFiles }), '0.1.0', firstWork);
