import assert from "node:assert/strict";
import { compileSite } from "../../../rules/site/compile.ts";
import { problemText, SiteError } from "../../../rules/site/problems.ts";

/** Site files from texts, or from values that are written as JSON. */
export function filesOf(files: Record<string, unknown>) {
  return new Map(
    Object.entries(files).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]),
  );
}

/** The problems of a site that must be invalid, one a line. */
export function problemsOf(files: Record<string, unknown>, options?): string {
  try {
    compileSite(filesOf(files), options);
  } catch (error) {
    if (error instanceof SiteError) return error.problems.map(problemText).join("\n");
    throw error;
  }
  assert.fail("the site is valid");
}
