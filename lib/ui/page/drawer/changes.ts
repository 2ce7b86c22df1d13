// The diff of a plan's task, by file.
import { h } from "preact";
import { useMemo, useState } from "preact/hooks";
import { plural } from "../../../base/words.ts";
import * as words from "../../../status/wording/display.ts";
import type { DiffFile } from "../../reads/diff.ts";
import { type Child, html, note, paging } from "../dom.ts";
import type { PlanEntry } from "../../../status/wording/plan-story.ts";
import { pathOf, useRead, whenRead } from "../requests.ts";
import { copyAndDownload } from "../widgets/copy.ts";
import { toneOfLine } from "../widgets/text.ts";

const MORE_LINES = 1000;
const MORE_FILES = 100;
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

type Subject = { plan: string; task: string; commit: string };

export function Changes({ plan, entry }: { plan: string; entry: PlanEntry }): Child {
  const commit = entry.commit ?? entry.work?.commit;
  if (!commit) return note("No work has been saved yet.");
  return h(Diff, { subject: { plan, task: entry.id, commit }, key: commit });
}

function Diff({ subject }: { subject: Subject }): Child {
  const [files, setFiles] = useState<number>();
  return whenRead(
    useRead("diff", { ...subject, files }),
    (diff) =>
      diff.total === 0 ? note("It changes no file.") : [
        html(
          "div.heading",
          {},
          html("h3", {}, `${plural(diff.total, "file")} changed`),
          copyAndDownload(pathOf("patch", subject), `${subject.plan}-${subject.task}.patch`),
        ),
        diff.files.map((first, index) => h(FileDiff, { subject, index, first, key: index })),
        diff.files.length < diff.total &&
        paging(
          diff.files.length,
          `${words.count(diff.total)} files`,
          () => setFiles(diff.files.length + MORE_FILES),
        ),
      ],
  );
}

function FileDiff({ subject, index, first }: { subject: Subject; index: number; first: DiffFile }): Child {
  const [wanted, setWanted] = useState<number>();
  const more = useRead("diffFile", wanted === undefined ? undefined : { ...subject, index, lines: wanted });
  const { path, remark, added, removed, total, lines } = more.answer ?? first;
  const rows = useMemo(() => numbered(lines), [lines]);
  return html(
    "details.file",
    { open: true },
    html(
      "summary",
      {},
      html("span.grows", {}, html("span.id", {}, path), " ", html("span.dim", {}, remark)),
      added + removed > 0 &&
        [html("b.added", {}, `+${words.count(added)}`), html("b.removed", {}, `−${words.count(removed)}`)],
    ),
    html("div.lines", {}, rows),
    more.problem && html("p.problem", {}, more.problem),
    lines.length < total &&
      paging(lines.length, `${words.count(total)} lines`, () => setWanted(2 * lines.length + MORE_LINES)),
  );
}

/** Each line with its number in the old file and in the new. */
function numbered(lines: string[]): Child[] {
  let [before, after] = [0, 0];
  return lines.map((line) => {
    const [tone, hunk] = [toneOfLine(line), HUNK.exec(line)];
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const isContent = !hunk && !line.startsWith("\\");
    return html(`div.${tone}`, {
      "data-before": isContent && tone !== "added" ? before++ : "",
      "data-after": isContent && tone !== "removed" ? after++ : "",
    }, html("span", {}, line));
  });
}
