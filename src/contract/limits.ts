/** Temporal refuses a payload of 2 MB, and a fleet carries its progress beside its input. */
export const fleetLimits = { operations: 10_000, inputBytes: 1_200_000, concurrency: 1000, spelledOut: 1000 } as const;

/** An `expectedTenancy` that no tenant has, so that only an empty host is touched. */
export const NO_TENANCY = 'none';
