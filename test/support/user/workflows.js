const { ApplicationFailure, condition, defineSignal, setHandler } = require('@temporalio/workflow');

// A user's own workflows, as hooks call them.

exports.echo = async (event) => event;

exports.refuse = async () => {
  throw ApplicationFailure.nonRetryable('The change freeze is on');
};

exports.awaitGo = async () => {
  let go = false;
  setHandler(defineSignal('go'), () => void (go = true));
  await condition(() => go);
};
