// `npm run kafka [-- PORT]`: a Kafka broker on this machine, until Ctrl-C.
import { join } from "node:path";
import { CACHE_DIR } from "./services/java.ts";
import { startKafka } from "./services/kafka.ts";

const port = Number(process.argv[2] ?? 9092);
const dir = join(CACHE_DIR, `kafka-${port}`);
try {
  if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new Error("Usage: npm run kafka [-- PORT]");
  const { broker, daemon } = await startKafka(dir, { port });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void daemon.stop());
  console.log(`Kafka is ready at ${broker}, with its data and log in ${dir}. Ctrl-C stops it.`);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
