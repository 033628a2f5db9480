import { join } from 'node:path';

export const WORKFLOW_BUNDLE = join(__dirname, '..', 'workflow-bundle.js');
