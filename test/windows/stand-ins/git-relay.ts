// Answers the calls of git.c with this machine's git, and spells the paths in them as each side does.
import { spawnSync } from "node:child_process";
import { readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";

/** `driveC` is wine's folder for C:, and `home` an empty one. Returns the function that stops it. */
export function relayGit(folder, driveC, home) {
  const onLinux = (word) =>
    word.replace(
      /^(--[\w-]+=)?C:([\\/].*)/is,
      (_, flag = "", path) => flag + driveC + path.replaceAll("\\", "/"),
    );
  const answered = new Set();
  const watcher = watch(folder, (_, name) => {
    if (!name.endsWith(".asked") || answered.has(name)) return;
    answered.add(name);
    const file = (ending) => join(folder, name.replace(/asked$/, ending));
    const [cwd, count, ...words] = readFileSync(file("call"), "utf16le").split("\0");
    const variables = words.slice(Number(count)).map((item) => /^(GIT_\w+)=(.*)/s.exec(item)).filter(Boolean);
    const { status, stdout, stderr, error } = spawnSync("git", words.slice(0, Number(count)).map(onLinux), {
      cwd: onLinux(cwd),
      input: readFileSync(file("in")),
      env: {
        PATH: process.env.PATH,
        HOME: home,
        GIT_CONFIG_NOSYSTEM: "1",
        ...Object.fromEntries(variables.map(([, name, value]) => [name, onLinux(value)])),
      },
    });
    // Git for Windows prints paths as C:/folder.
    writeFileSync(file("out"), (stdout?.toString("latin1") ?? "").replaceAll(driveC, "C:"), "latin1");
    writeFileSync(file("err"), error?.message ?? stderr);
    writeFileSync(file("code"), Uint8Array.of(status ?? 128));
    writeFileSync(file("answered"), "");
  });
  return () => watcher.close();
}
