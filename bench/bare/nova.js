const { call } = require('../lab');
const { sleep } = require('../measure');

let listing;
/** All waits share one listing, at the plain script's pace. */
const nextListing = (nova) =>
  (listing ??= sleep(200)
    .then(() => call(nova, 'GET', '/servers'))
    .finally(() => (listing = undefined)));

exports.readServer = async (nova, id) => void (await call(nova, 'GET', `/servers/${id}`));
exports.deleteServer = async (nova, id) => void (await call(nova, 'DELETE', `/servers/${id}`));
exports.untilUnlisted = async (nova, id) => {
  while ((await nextListing(nova)).servers.some((server) => server.id === id));
};
