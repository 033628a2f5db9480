import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { WORKFLOW_BUNDLE } from '../runtime/paths';
import { findStories, WORKFLOWS_FOLDER } from './stories';

/** Bundling takes seconds, so the build does it and no worker has to. */
async function bundle(): Promise<void> {
  const workflowsPath = join(WORKFLOWS_FOLDER, 'all.js');
  const stories = findStories().map(({ name, file }) => `${name}: require(${JSON.stringify(`./${file}`)}).${name}`);
  await writeFile(workflowsPath, `module.exports = { ...require('./index'), ${stories.join(', ')} };\n`);
  // Otherwise every run evaluates all our modules again. In return they may hold no state, which ESLint checks.
  const preloadModules = [workflowsPath, require.resolve('../workflows/engine/short-stacks')];
  const workflowInterceptorModules = ['split-tasks', 'unreadable-signals', 'senders'].map((name) =>
    require.resolve(`../workflows/engine/${name}`),
  );
  const logger = new DefaultLogger('WARN');
  const { code } = await bundleWorkflowCode({ workflowsPath, preloadModules, workflowInterceptorModules, logger });
  await writeFile(WORKFLOW_BUNDLE, code);
}

void bundle();
