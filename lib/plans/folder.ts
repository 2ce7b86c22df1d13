// What a plan keeps on its own machine. Its commands are read from here and never from the bus, so that whoever
// can write to the bus cannot make this machine run one.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { CheckoutPlace } from "../git/checkout.ts";
import { removeFolder } from "../git/work-tree.ts";
import { type BusLocation, describeBus } from "../project/bus-location.ts";
import { folderFor } from "../project/folder-names.ts";
import { kindAt, writePrivateFile } from "../project/folders.ts";
import { hashOfText, pathPart } from "./names.ts";

export interface PlanConfig extends CheckoutPlace {
  name: string;
  roster: string;
  /** Where in a tree the agents and commands run: the roster's folder, if that is inside the repository. */
  prefix: string;
  /** The plan file's path in the repository, if it is in it. */
  planFile?: string;
  shared: string;
  setup: string;
  verify: string;
  titles?: [id: string, title: string][];
  /** Each task's own further command. */
  taskVerify: [id: string, command: string][];
  /** As git's pathspecs. */
  protect: string[];
  copy: string[];
  /** The names of variables that commands get although they look like secrets. */
  env?: string[];
  sandbox?: boolean;
  writable?: string[];
  allow?: string[];
  /** As git's pathspecs. Without it, the usual conventions apply. */
  tests?: string[];
  evidence?: boolean;
  hooks?: boolean;
  sign?: boolean;
  timeoutSeconds: number;
  verifyTimeoutSeconds: number;
}

/** What a plan was read from. `groups` is the flag `--groups`. */
export type PlanSource =
  | { file: string; groups?: boolean }
  | { text: string; agents?: string; verify?: string };

export class PlanFolder {
  readonly path: string;
  readonly trees: string;

  static of(dataDir: string, location: BusLocation, name: string): PlanFolder {
    return new PlanFolder(join(dataDir, "plans", folderFor(describeBus(location)), pathPart(name)));
  }

  constructor(path: string) {
    this.path = path;
    this.trees = join(path, "trees");
  }

  /** Steps that have begun go on with the config that they had, so each revision is a file of its own. */
  saveConfig(config: PlanConfig): void {
    writePrivateFile(this.#configPath(revisionOf(config)), JSON.stringify(config));
  }

  config(revision: string): PlanConfig | undefined {
    return readIfThere(this.#configPath(revision));
  }

  saveSource(source: PlanSource): void {
    writePrivateFile(join(this.path, "source.json"), JSON.stringify(source));
  }

  source(): PlanSource | undefined {
    return readIfThere(join(this.path, "source.json"));
  }

  log(run: string): string {
    return join(this.path, "logs", `${run}.log`);
  }

  removeTrees(): Promise<void> {
    return removeFolder(this.trees);
  }

  #configPath(revision: string): string {
    return join(this.path, `recipe-${revision}.json`);
  }
}

export function revisionOf(config: PlanConfig): string {
  return hashOfText(JSON.stringify(config)).slice(0, 32);
}

/** Reads a JSON file that iab wrote atomically, if it exists. */
export function readIfThere<Content>(path: string): Content | undefined {
  return kindAt(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
}
