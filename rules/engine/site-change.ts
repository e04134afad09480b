import { withRenamedFences } from "../compile/renamed-fences.ts";
import type { Rule } from "../compile/rule.ts";
import { FenceRenames } from "../geo/renames.ts";
import type { SiteVersion } from "./site-version.ts";

const changes = new WeakMap<SiteVersion, WeakMap<SiteVersion, SiteChange>>();

/** Whether a rule with no groups keeps its state over an edit, because what it gathers from readings is the same. */
export function goesOnAs(before: Rule | undefined, after: Rule): boolean {
  if (after.merger || !after.backfill || before?.id !== after.id) return false;
  return before.backfill?.basis === after.backfill.basis;
}

/** What carries over from one version of the site to a later one. All tracks that make that move share it. */
export class SiteChange {
  readonly fences: FenceRenames;
  private readonly rules: ReadonlyMap<string, Rule>;
  private readonly heirs = new Map<Rule, Rule | undefined>();

  static between(before: SiteVersion, after: SiteVersion): SiteChange {
    const known = changes.get(before) ?? new WeakMap<SiteVersion, SiteChange>();
    const change = known.get(after) ?? new SiteChange(before, after);
    changes.set(before, known.set(after, change));
    return change;
  }

  private constructor(before: SiteVersion, after: SiteVersion) {
    this.fences = new FenceRenames(before.site.fences, after.site.fences);
    this.rules = after.rules;
  }

  /** The rule that goes on with an old rule's state: it detects the same, though its fences may have new names. */
  heirOf(old: Rule): Rule | undefined {
    const rule = this.rules.get(old.id);
    if (!rule || rule.digest === old.digest || goesOnAs(old, rule)) return rule;
    if (!this.heirs.has(old)) {
      // A group's state goes by the digest, so a rule that has groups cannot go on under another.
      const same = !rule.merger && old.digestAs(withRenamedFences(old.spec, this.fences)) === rule.digest;
      this.heirs.set(old, same ? rule : undefined);
    }
    return this.heirs.get(old);
  }
}
