import { hash } from "node:crypto";
import { readFenceSet } from "../geo/fence-file.ts";
import type { FenceSet } from "../geo/fence.ts";
import { LIMITS } from "../limits.ts";
import { fenceSetName } from "./layout.ts";
import type { Findings } from "./problems.ts";
import type { Settings } from "./settings.ts";
import { suggestion } from "./suggest.ts";

type ReadSet = ReturnType<typeof readFenceSet>;
type SetSettings = Parameters<typeof readFenceSet>[3];

// A set is remembered for as long as some site holds it, so that an edit of a rule does not index the fences again.
const setsByInput = new Map<string, WeakRef<FenceSet>>();
const readOf = new WeakMap<FenceSet, ReadSet>();
const forgetting = new FinalizationRegistry<string>((input) => {
  if (!setsByInput.get(input)?.deref()) setsByInput.delete(input);
});

export function readFenceSets(
  files: [string, string][],
  settings: Settings,
  findings: Findings,
): Map<string, FenceSet> {
  const settingsBySet = new Map(Object.entries((settings.values.fences ?? {}) as Record<string, SetSettings>));
  const sets = new Map<string, FenceSet>();
  const total = { fences: 0, vertices: 0 };
  for (const [file, text] of files) {
    const refuse = (code: string, message: string): void =>
      void findings.problems.push({ code, file, line: null, message });
    const name = fenceSetName(file);
    if (sets.has(name)) {
      refuse("duplicate", `Another file already makes the fence set "${name}". Rename one of them.`);
      continue;
    }
    const { set, vertices, problems, warnings } = readOnce(name, file, text, settingsBySet.get(name) ?? {});
    findings.problems = findings.problems.concat(problems);
    findings.warnings = findings.warnings.concat(warnings);
    sets.set(name, set);
    total.fences += set.fences.length;
    total.vertices += vertices;
    const over = (["fences", "vertices"] as const).find((what) => total[what] > LIMITS[what]);
    if (over) {
      refuse("limit", `With this file the site has ${total[over]} ${over}; the limit is ${LIMITS[over]}.`);
      return sets;
    }
  }
  for (const name of settingsBySet.keys()) {
    if (sets.has(name)) continue;
    const message = `There is no fence set "${name}" in fences/.${suggestion(name, sets.keys())}`;
    settings.problem("unknown-key")(["fences", name], message);
  }
  return sets;
}

function readOnce(name: string, file: string, text: string, settings: SetSettings): ReadSet {
  const input = JSON.stringify([file, settings, hash("sha1", text)]);
  const known = setsByInput.get(input)?.deref();
  if (known) return readOf.get(known)!;
  const read = readFenceSet(name, file, text, settings);
  setsByInput.set(input, new WeakRef(read.set));
  readOf.set(read.set, read);
  forgetting.register(read.set, input);
  return read;
}
