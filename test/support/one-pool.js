const { TestEnvironment } = require('jest-environment-node');

/** Takes the concurrent tests out of a block. A block with hooks, or one that is skipped or focused, keeps its own. */
function takeConcurrent(block) {
  const taken = block.children.flatMap((child) => {
    if (child.type === 'test') return child.concurrent ? [child] : [];
    return child.hooks.length === 0 && !child.mode ? takeConcurrent(child) : [];
  });
  block.children = block.children.filter((child) => !taken.includes(child));
  return taken;
}

/**
 * Jest ends one `describe` before it begins the next, so a file waits for the slowest test of each. In a file that
 * names this as its `@jest-environment`, all concurrent tests run first, in one pool, and the others follow in order.
 */
module.exports = class OnePool extends TestEnvironment {
  handleTestEvent({ name }, { rootDescribeBlock: file }) {
    if (name !== 'run_start') return;
    const pool = takeConcurrent(file);
    file.children.unshift(...pool);
  }
};
