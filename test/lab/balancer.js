// A user's own workflow, as a hook runs it.
const { proxyActivities } = require('@temporalio/workflow');

exports.balance = (event) => proxyActivities({ startToCloseTimeout: '30s' }).tell(event);
