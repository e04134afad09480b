import { execFile } from "node:child_process";

export const WAYSIDE = ["--import=tsx", "cli/main.ts"];

/** Runs a program to its end without blocking, so that a server in this process goes on answering. */
export function run(program: string, args: string[], options = {}) {
  return new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(program, args, { maxBuffer: 1 << 28, ...options }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout: String(stdout), stderr: String(stderr) }),
    );
  });
}

export function wayside(...args: string[]) {
  return run(process.execPath, [...WAYSIDE, ...args]);
}
