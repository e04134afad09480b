import { distance } from "fastest-levenshtein";

/** The candidate that `name` most likely stands for, if any is close enough to be worth suggesting. */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  const typed = name.toLowerCase();
  let best: string | undefined;
  let bestScore = Math.max(1, Math.round(typed.length / 3)) + 1;
  for (const candidate of candidates) {
    const score = unlikeness(typed, candidate.toLowerCase());
    if (score < bestScore) [best, bestScore] = [candidate, score];
  }
  return best;
}

/** Edit distance, in which shuffled letters and an abbreviation count as small slips. */
function unlikeness(a: string, b: string): number {
  const edits = distance(a, b);
  if (edits === 2 && a.split("").sort().join() === b.split("").sort().join()) return 1;
  const abbreviates =
    Math.min(a.length, b.length) >= 3 && [a.startsWith(b), b.startsWith(a), a.endsWith(b)].includes(true);
  return abbreviates ? Math.min(edits, 1.9) : edits;
}

/** A sentence to append to a message: the nearest name or, failing that, the names if they are few. */
export function suggestion(name: string, candidates: Iterable<string>): string {
  const names = [...candidates];
  const near = nearest(name, names);
  if (near !== undefined) return ` Did you mean "${near}"?`;
  return names.length > 0 && names.length <= 32 ? ` Choose from: ${names.join(", ")}.` : "";
}
