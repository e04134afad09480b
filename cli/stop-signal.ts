/** Aborts at the first Ctrl-C, SIGTERM or closed terminal, in place of ending the process. A second of the same ends it. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => controller.abort());
  return controller.signal;
}
