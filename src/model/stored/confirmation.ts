/** A key in the memo of a fleet whose starter shows its plan and asks, so that nobody else is asked to approve it. */
export const STARTER_ASKS_MEMO = 'rackhandStarterAsks';
