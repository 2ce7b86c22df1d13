// Text that goes to a forge, where Markdown can notify people, close issues and run commands.
import { tmpdir } from "node:os";
import { homeFolder } from "../../project/folders.ts";
import type { LocalPlan } from "./site.ts";

/** It has no width, and keeps a forge from recognising what it stands in. */
const JOINER = "\u2060";
/** Each ends where the joiner goes. */
const ACTIVE = [
  /@/g,
  /#(?=\\?\d)/g,
  /\b(clos|fix|resolv|implement)\w*\W*\s(?=(issues?\s+)?\S*[/-]\d)/gi,
  // HTML, an entity, and a link or an image.
  /<(?=\S)|&(?=#?\w+;)|\](?=[(:[])/g,
];

export const [BEGIN, END] = ["<!-- iab writes from here -->", "<!-- iab writes up to here -->"];

/** Gives the function that makes anybody's text inert, and takes secrets and this machine's folders out of it. */
export function defuser({ config, folder, repository, secrets }: LocalPlan) {
  const pattern = (path: string) => `(?<![\\w.-])${path.replace(/[^\w/]/g, "\\$&")}(?![\\w-])`;
  const inProject = RegExp(`(${pattern(folder.trees)}[\\\\/][\\w.+-]+|${pattern(config.top)})[\\\\/]`, "g");
  const roots = [config.top, folder.path, homeFolder(repository.env), tmpdir()].filter((path) =>
    path.length > 1
  );
  const elsewhere = RegExp(`(${roots.map(pattern).join("|")})\\S*`, "g");
  return (text: string) => {
    const masked = secrets.mask(text).replace(inProject, "").replace(elsewhere, "(a local path)");
    return ACTIVE.reduce((rest, active) => rest.replace(active, `$&${JOINER}`), masked);
  };
}

/** What people wrote around iab's part of a description. Lines that they put inside that part are moved below it. */
export function addedByPeople(body: string, described: Set<string>): [before: string, after: string] {
  const lines = body.split(/\r?\n/);
  const [begin, end] = [lines.indexOf(BEGIN), lines.indexOf(END)];
  const first = begin < 0 ? lines.length : begin;
  const last = end < 0 ? lines.length : end + 1;
  const theirs = (part: string[]) => part.filter((line) => !line || !described.has(line.trimEnd()));
  const inside = theirs(lines.slice(first, last)).filter(Boolean);
  const before = begin < 0 ? theirs(lines.slice(0, last)) : lines.slice(0, first);
  return [before.join("\n").trim(), [...inside, ...lines.slice(last)].join("\n").trim()];
}
