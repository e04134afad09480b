/** The part of a logger that the bridge uses. */
export interface Log {
  info(details: object, message: string): void;
  warn(details: object, message: string): void;
}
