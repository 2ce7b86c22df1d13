// A real terminal: a tmux server of the test's own, 80 columns wide.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { BUILT, onRuntime } from "../support/product.ts";
import { eventually } from "../support/scratch.ts";
import { needs } from "../ui/programs.ts";

export const TMUX = needs("tmux");

export function terminal(t, project) {
  const socket = ["-u", "-f", "/dev/null", "-S", join(t.folder(), "tmux")];
  const options = { cwd: project.dir, env: { ...project.env, LANG: "C.UTF-8" }, encoding: "utf8" };
  const tmux = (...words) => execFileSync(TMUX.path, [...socket, ...words], options);
  let opened = 0;
  t.defer(() => opened > 0 && tmux("kill-server"));
  return (words, variables = ["NO_COLOR="]) => {
    const name = `w${opened++}`;
    const script = 'trap : INT; "$@"; echo "exit $?"; exec cat';
    const command = ["sh", "-c", script, "sh", "env", ...variables, ...onRuntime(BUILT), ...words];
    tmux("new-session", "-d", "-s", name, "-x", "80", "-y", "60", ...command);
    // -J joins what the terminal had to wrap, which shows a line that is too long.
    const screen = (...flags) => tmux("capture-pane", "-p", "-J", "-t", name, ...flags);
    const shows = (pattern) => eventually(`${pattern}`, () => pattern.test(screen()) && screen());
    return { screen, shows, interrupt: () => tmux("send-keys", "-t", name, "C-c") };
  };
}
