/** What the gateway is told of the cloud side. A figure is null until Flink has reported it. */
export interface CloudReport {
  consumers: { name: string; error: string | null; messages: number }[];
  /** Null if the site has no `cloud` section. */
  flink: {
    /** Why nothing is known of the job. */
    error?: string;
    job?: {
      name: string;
      state: string;
      started: string;
      lag: number | null;
      partsPerSecond: number | null;
      checkpoints: { completed: number; failed: number; last: string | null };
      restarts: number | null;
      lastFailure: string | null;
    };
  } | null;
}
