import { homeFolder, realPath } from "../../project/folders.ts";
import type { Step } from "../steps/step.ts";

/** Rewrites the checkout's paths in a text as the tree's, since an agent that is given them would edit there. */
export function pathsInTree({ config: { top }, tree, repository }: Step, text: string): string {
  const home = realPath(homeFolder(repository.env));
  const fromHome = top.startsWith(home) ? ["~", "$HOME"].map((name) => name + top.slice(home.length)) : [];
  // The checkout may also be named by way of a link, as everything in /tmp is on macOS.
  const linked = [...text.matchAll(/(?<![\w.:/-])(\/[\w.@+-]*[\w@+-])+/g)].flatMap(([path]) =>
    [...path.matchAll(/.(?=\/|$)/g)].map(({ index }) => path.slice(0, index + 1))
  ).filter((path) => realPath(path) === top);
  const spellings = [tree.files.dir, top, top.replaceAll("\\", "/"), ...fromHome, ...new Set(linked)];
  const escaped = spellings.map((path) => path.replace(/[^\w/]/g, "\\$&"));
  return text.replace(
    new RegExp(`(?<![\\w.-])(${escaped.join("|")})(?!\\.?[\\w-])`, "g"),
    () => tree.files.dir,
  );
}
