import type { Logger } from "pino";
import { compileSite, type SiteOptions } from "../../rules/site/compile.ts";
import { problemText, SiteError } from "../../rules/site/problems.ts";
import type { Problem, Site, SiteFiles } from "../../rules/site/site.ts";
import type { Core } from "../core.ts";
import { watchSite } from "./watch.ts";

/** Keeps the site in force in step with its folder. An invalid change is reported, and the last valid site runs on. */
export class SiteKeeper {
  readonly dir: string;
  /** What is wrong with the files as they are now. */
  problems: readonly Problem[] = [];
  /** Told of each site that comes into force. */
  readonly onChange = new Set<(site: Site) => void>();
  readonly stop: () => void;
  private readonly core: Core;
  private readonly options: SiteOptions;
  private readonly log: Logger;

  constructor(dir: string, files: SiteFiles, core: Core, options: SiteOptions, log: Logger) {
    this.dir = dir;
    this.core = core;
    this.options = options;
    this.log = log;
    this.warn(core.site);
    this.stop = watchSite(dir, (changed) => void this.edited(changed), {
      known: files,
      onError: (error) => this.refuse(error),
    });
  }

  /** Throws a `SiteError` if the files are no valid site. */
  compile(files: SiteFiles): Site {
    return compileSite(files, this.options);
  }

  /** Puts files in force. `by` is the credential that made the change, if it came through the API. */
  async adopt(files: SiteFiles, by: string | null): Promise<void> {
    const { core } = this;
    const site = this.compile(files);
    this.problems = [];
    await core.adopt(files, site, by);
    if (core.site !== site) return;
    this.log.info({ version: core.siteVersion, by }, "The site has changed");
    this.warn(site);
    for (const listener of this.onChange) listener(site);
  }

  private async edited(files: SiteFiles): Promise<void> {
    await this.adopt(files, null).catch((error: Error) => this.refuse(error));
  }

  private refuse(error: Error): void {
    this.problems =
      error instanceof SiteError
        ? error.problems
        : [{ code: "unreadable", file: ".", line: null, message: error.message }];
    this.log.error(
      `The change to the site is not used, and version ${this.core.siteVersion} runs on. ${error.message}`,
    );
  }

  private warn({ warnings }: Site): void {
    for (const warning of warnings) this.log.warn(problemText(warning));
  }
}
