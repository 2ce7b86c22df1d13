// A work tree with the plan's `copy`, `setup` and `verify`.
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { Checkout } from "../../git/checkout.ts";
import type { Repository } from "../../git/repository.ts";
import { WorkTree } from "../../git/work-tree.ts";
import type { PlanConfig, PlanFolder } from "../folder.ts";
import { recordOutputs } from "./outputs.ts";

export interface CommandFailure {
  command: string;
  /** The end of what it printed, and how it ended. */
  text: string;
}

/** Runs a shell command. It throws if the step is stopped. */
export type Shell = (command: string, cwd: string) => Promise<CommandFailure | undefined>;

/** What the steps of one plan share on its machine. */
export interface PlanSite {
  folder: PlanFolder;
  config: PlanConfig;
  repository: Repository;
}

export class StepTree {
  readonly files: WorkTree;
  /** Where agents and commands run. */
  readonly cwd: string;
  /** The files that `copy` brought from the checkout. */
  copied: string[] = [];
  readonly #site: PlanSite;
  readonly #shell: Shell;

  constructor(site: PlanSite, name: string, shell: Shell) {
    this.files = new WorkTree(site.repository, join(site.folder.trees, name), site.config.top);
    this.cwd = join(this.files.dir, site.config.prefix);
    this.#site = site;
    this.#shell = shell;
  }

  /** On a tree that has just been checked out. */
  async setUp(): Promise<CommandFailure | undefined> {
    const { config, repository } = this.#site;
    mkdirSync(this.cwd, { recursive: true });
    const checkout = new Checkout(config, repository.program, repository.env);
    this.copied = config.copy.length > 0 ? await checkout.untrackedMatching(config.copy) : [];
    for (const path of this.copied) {
      cpSync(join(config.top, path), join(this.files.dir, path), {
        recursive: true,
        force: false,
        dereference: true,
      });
    }
    return config.setup ? await this.#shell(config.setup, this.cwd) : undefined;
  }

  /** Stops at the first command that fails. */
  async verify(commands: string[]): Promise<CommandFailure | undefined> {
    for (const command of commands) {
      const failure = await this.#shell(command, this.cwd);
      if (failure) return failure;
    }
  }

  /** Sets the commit up and verifies it, as it is. A failure counts only if it happens twice. */
  async test(commit: string, commands: string[]): Promise<CommandFailure | undefined> {
    return await this.#testOnce(commit, commands) && await this.#testOnce(commit, commands);
  }

  async #testOnce(commit: string, commands: string[]): Promise<CommandFailure | undefined> {
    await this.files.checkOut(commit);
    const failure = await this.setUp();
    if (this.#site.config.setup) await this.files.restoreTracked();
    return failure ?? await this.verify(commands);
  }

  /** The plan's own commands on a commit of its branch. */
  async testTip(tip: string): Promise<CommandFailure | undefined> {
    const failure = await this.test(tip, [this.#site.config.verify].filter(Boolean));
    await this.learnOutputs();
    return failure;
  }

  /** Only where no agent has worked, so that every new file is a command's. */
  async learnOutputs(): Promise<void> {
    recordOutputs(this.#site.folder, await this.files.untracked());
  }
}
