import { chmodSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { defineConfig } from "rolldown";

// The command is built as a few files, because Node takes a fifth of a second longer to load its many modules one by one.
// All land in one folder, where code finds a thread's or a child process's program beside itself.
export default defineConfig({
  input: [
    "cli/main.ts",
    "gateway/admin/backup/backup-process.ts",
    "gateway/api/backtest-process.ts",
    "gateway/api/json-thread.ts",
    "gateway/files/replay-thread.ts",
    "gateway/inputs/sockets/socket-thread.ts",
    "gateway/site/fence-thread.ts",
    "gateway/store/lmdb/bulk-thread.ts",
  ],
  platform: "node",
  // Libraries stay in node_modules, where users can update them.
  external: (id) => !id.startsWith(".") && !isAbsolute(id),
  output: {
    dir: "dist/cli",
    cleanDir: true,
    chunkFileNames: "[name]-[hash].js",
    comments: false,
    // V8 keeps a file's text in memory, at two bytes a character if any is beyond Latin-1.
    minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
  },
  // `npm link` makes the command executable only once, and each build makes a new file.
  plugins: [{ name: "executable", writeBundle: ({ dir }) => chmodSync(join(dir as string, "main.js"), 0o755) }],
});
