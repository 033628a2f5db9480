/** One line of `rackhand check`. */
export type Finding = [verdict: 'ok' | 'note' | 'FAIL', subject: string, text: string];
