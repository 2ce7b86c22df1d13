// What a plan's commands may write and read in the sandbox.
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { CLIENT_PATH_VARIABLES, CLIENT_PATHS } from "../../clients/credentials.ts";
import type { BusLocation } from "../../project/bus-location.ts";
import {
  dataFolder,
  type Environment,
  homeFolder,
  kindAt,
  resolvePath,
  writePrivateFile,
} from "../../project/folders.ts";
import { findProgram } from "../../project/programs.ts";
import type { PathRule } from "../../runner/sandbox.ts";
import type { PlanConfig } from "../folder.ts";
import { hashOfText } from "../names.ts";
import { isInside } from "./environment.ts";

const PNPM = process.platform === "darwin" ? "Library/pnpm" : ".local/share/pnpm";

/**
 * Caches in the home folder, by the program that needs them. Downloads are `shared` with the user. The sandbox has
 * its `own` of those that hold programs, or whose files are hard links to a checkout's dependencies. A `mixed`
 * one is its own too, but shows the user's entries, such as browsers, read-only.
 */
const CACHES: Record<string, { shared?: string[]; own?: string[]; mixed?: string[] }> = {
  sh: { mixed: [process.platform === "darwin" ? "Library/Caches" : ".cache"] },
  node: {
    shared: [".npm", ".yarn/berry"],
    own: [".npm/_npx", `${PNPM}/store`],
  },
  bun: { own: [".bun/install/cache"] },
  cargo: { shared: [".cargo/registry", ".cargo/git"] },
  go: { shared: ["go/pkg"] },
  java: { shared: [".m2/repository", ".gradle/caches"], own: [".m2/wrapper"], mixed: [".gradle"] },
  dotnet: { shared: [".nuget/packages"], own: [".local/share/NuGet"] },
};
/** The entries of a mixed cache that are not shown, since their tools must write them. */
const MUST_WRITE =
  /^(node(-gyp)?|pnpm|yarn|deno|pip|uv|pypoetry|go-build|golangci-lint|s?ccache|composer|zig|daemon|wrapper|native|workers|\.tmp)$/i;

const KEYS = [
  ...[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".pypirc",
  ],
  ...[
    ".config/gh",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/git/credentials",
    ".config/sops",
    ".vault-token",
  ],
  ...[
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
  ],
  ...[".password-store", ".local/share/keyrings", "Library/Keychains", ".bash_history", ".zsh_history"],
  ...CLIENT_PATHS,
];
const KEY_VARIABLES = ["SSH_AUTH_SOCK", "KUBECONFIG", "GNUPGHOME", "GOOGLE_APPLICATION_CREDENTIALS"];
/** In XDG_RUNTIME_DIR: sockets that hand out keys, or start programs outside the sandbox. */
const SOCKETS = ["bus", "systemd", "gnupg", "keyring", "docker.sock", "podman"];
const FILE_NAME = /\/\.(\w+rc|pgpass)$|credentials$|\w\.\w{1,4}$/;
const NPM_CREDENTIAL = /^.*(_authToken|_auth|_password)\s*=(?!\s*"?\$\{).*$/gm;

/** The variables that move a folder out of its usual place. */
const MOVED_BY: Record<string, string> = {
  [PNPM]: "PNPM_HOME",
  ".cache": "XDG_CACHE_HOME",
  ".config": "XDG_CONFIG_HOME",
  ".local/share": "XDG_DATA_HOME",
  ".npm": "npm_config_cache",
  ".npmrc": "NPM_CONFIG_USERCONFIG",
  ".cargo": "CARGO_HOME",
  ".gradle": "GRADLE_USER_HOME",
  go: "GOPATH",
  ...CLIENT_PATH_VARIABLES,
};

/** The rules for a command in `tree`. Missing folders that it may write are made, since it could not make them. */
export function sandboxRules(
  config: PlanConfig,
  bus: BusLocation,
  env: Environment,
  tree: string,
): PathRule[] {
  const rules = (access: PathRule["access"], paths: string[]) => paths.map((path) => ({ path, access }));
  const added = (config.writable ?? []).map((path) =>
    resolvePath(path, resolve(config.top, config.prefix), env)
  );
  const own = [tree, `${tree}.build`, ...added];
  own.filter((path) => !FILE_NAME.test(path)).forEach(makeIfPossible);
  const busFiles = bus.kind === "sqlite" ? ["", "-wal", "-shm", "-bell"].map((end) => bus.path + end) : [];
  return [
    ...rules("read", [homeFolder(env)]),
    ...rules("write", ["/tmp", "/var/tmp", env.TMPDIR || tmpdir()]),
    ...cacheRules(env).filter(({ path }) => !added.some((folder) => isInside(path, folder))),
    ...rules("read", [config.top, config.gitDir, config.roster, ...busFiles]),
    // Git LFS writes here even for `git status`.
    ownFolder(join(config.gitDir, "lfs", "tmp"), env),
    ...rules("none", [dataFolder(env), join(config.gitDir, "config")]),
    ...keyRules(env, config),
    ...rules("write", own),
  ];
}

/** pnpm cannot link to its store from a sandbox, and in a subfolder would then make another at the top of the tree. */
export function sandboxVariables({ setup, verify }: PlanConfig, env: Environment): Environment {
  return /\bpnpm\b/.test(`${setup} ${verify}`) ? { npm_config_store_dir: inHome(`${PNPM}/store`, env) } : {};
}

function cacheRules(env: Environment): PathRule[] {
  return Object.entries(CACHES).flatMap(([program, caches]) => {
    const [shared = [], own = [], mixed = []] = [caches.shared, caches.own, caches.mixed]
      .map((paths) => paths?.map((path) => inHome(path, env)));
    if (findProgram(program, env, "/")) [...shared, ...own, ...mixed].forEach(makeIfPossible);
    const shown = mixed.filter(kindAt).flatMap((folder) =>
      readdirSync(folder, { withFileTypes: true })
        .filter((entry) => !entry.isSymbolicLink() && !MUST_WRITE.test(entry.name))
        .map(({ name }): PathRule => ({ path: join(folder, name), access: "read" }))
    );
    return [
      ...shown,
      ...[...own, ...mixed].map((path) => ownFolder(path, env)),
      ...shared.map((path): PathRule => ({ path, access: "write" })),
    ];
  });
}

/** The keys that are hidden. npm's settings name the registry too, so only their credentials are taken out. */
export function keyRules(env: Environment, config: PlanConfig): PathRule[] {
  const hidden = [
    ...KEYS.flatMap((path) => [join(homeFolder(env), path), inHome(path, env)]),
    ...KEY_VARIABLES.flatMap((name) => !config.env?.includes(name) && env[name]?.split(":") || []),
    ...SOCKETS.map((name) => join(env.XDG_RUNTIME_DIR ?? `/run/user/${process.getuid?.()}`, name)),
    ...["/var/run/docker.sock", `/tmp/tmux-${process.getuid?.()}`],
  ];
  const rules = [...new Set(hidden)].filter(kindAt).map((path): PathRule => ({ path, access: "none" }));
  const npmrc = inHome(".npmrc", env);
  const text = kindAt(npmrc) === "file" ? readFileSync(npmrc, "utf8") : "";
  if (!text.match(NPM_CREDENTIAL)) return rules;
  writePrivateFile(standInFor(npmrc, env), text.replace(NPM_CREDENTIAL, ""));
  return [...rules, { path: npmrc, access: "read", standIn: standInFor(npmrc, env) }];
}

function ownFolder(path: string, env: Environment): PathRule {
  const standIn = standInFor(path, env);
  if (kindAt(path)) mkdirSync(standIn, { recursive: true, mode: 0o700 });
  return { path, access: "write", standIn };
}

function standInFor(path: string, env: Environment): string {
  return join(dataFolder(env), "sandbox", hashOfText(path).slice(0, 16));
}

function inHome(path: string, env: Environment): string {
  for (const [usual, setting] of Object.entries(MOVED_BY)) {
    const [variable, below = ""] = setting.split("/");
    const moved = env[variable!]?.split(":")[0];
    if (moved && `${path}/`.startsWith(`${usual}/`)) {
      return resolve(join(moved, below, path.slice(usual.length)));
    }
  }
  return join(homeFolder(env), path);
}

function makeIfPossible(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
  } catch {
    // It is a file, or the command could not make it outside the sandbox either.
  }
}
