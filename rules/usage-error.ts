/** The user has to change the command or settle an ambiguity; the message says how. The exit status is 2. */
export class UsageError extends Error {}
