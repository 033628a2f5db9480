// A caller's own build step.
const { writeFileSync } = require('node:fs');
const { bundleWorkflowCode } = require('@temporalio/worker');

bundleWorkflowCode({ workflowsPath: require.resolve('./parents.ts') }).then(({ code }) => {
  writeFileSync('workflow-bundle.js', code);
});
