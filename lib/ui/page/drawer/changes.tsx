// The diff of a plan's task, file by file.
import { useMemo, useState } from "preact/hooks";
import { plural } from "../../../base/words.ts";
import * as words from "../../../status/wording/display.ts";
import type { DiffFile } from "../../reads/diff.ts";
import { pathOf, useRead, whenRead } from "../requests.tsx";
import { Paging } from "../widgets/elements.tsx";
import { CopyAndDownload } from "../widgets/text.tsx";

const MORE_LINES = 1000;
const MORE_FILES = 100;

type DiffQuery = { plan: string; task: string; commit?: string };

export function Changes(query: DiffQuery) {
  const [limit, setLimit] = useState<number>();
  const diff = useRead("diff", query.commit ? { ...query, files: limit } : undefined);
  if (!query.commit) return <p class="dim">No work has been saved yet.</p>;
  return whenRead(diff, ({ files, total }) => {
    if (total === 0) return <p class="dim">It changes no file.</p>;
    const showMore = () => setLimit(files.length + MORE_FILES);
    return (
      <>
        <div class="heading">
          <h3>{plural(total, "file")} changed</h3>
          <CopyAndDownload path={pathOf("patch", query)} fileName={`${query.plan}-${query.task}.patch`} />
        </div>
        {files.map((file, index) => <FileDiff query={query} index={index} preview={file} key={index} />)}
        {files.length < total && <Paging shown={files.length} total={total} unit="files" onMore={showMore} />}
      </>
    );
  });
}

/** One file's changes. It shows `preview` until the user asks for more lines. */
function FileDiff({ query, index, preview }: { query: DiffQuery; index: number; preview: DiffFile }) {
  const [limit, setLimit] = useState<number>();
  const more = useRead("diffFile", limit ? { ...query, index, lines: limit } : undefined);
  const { path, remark, added, removed, total, lines } = more.answer ?? preview;
  const rows = useMemo(
    () =>
      lines.map(({ kind, before, after, text }, at) => (
        <div class={kind} data-before={before} data-after={after} key={at}>
          <span>{text}</span>
        </div>
      )),
    [lines],
  );
  const showMore = () => setLimit(2 * lines.length + MORE_LINES);
  return (
    <details class="file" open>
      <summary>
        <span class="grows">
          <span class="id">{path}</span> <span class="dim">{remark}</span>
        </span>
        {added + removed > 0 && <b class="added">+{words.count(added)}</b>}
        {added + removed > 0 && <b class="removed">−{words.count(removed)}</b>}
      </summary>
      <div class="lines">{rows}</div>
      {more.problem && <p class="problem">{more.problem}</p>}
      {lines.length < total && <Paging shown={lines.length} total={total} unit="lines" onMore={showMore} />}
    </details>
  );
}
