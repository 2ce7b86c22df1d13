// A diff, with a list of its files. Tab goes from file to file, and the arrow keys from line to line.
import { useMemo, useRef, useState } from "preact/hooks";
import { plural } from "../../../base/words.ts";
import * as words from "../../../status/wording/display.ts";
import type { DiffFile, Line } from "../../reads/diff.ts";
import { pathOf, useRead, whenRead } from "../requests.tsx";
import { Paging } from "../widgets/elements.tsx";
import { CopyAndDownload } from "../widgets/text.tsx";
import { CommentBox, type Comments, showControls } from "./comments.tsx";

const MORE_LINES = 10_000;
const MORE_FILES = 1000;
const LINE_HEIGHT = 19;

/** Two commits in a plan's repository. */
type Span = { plan: string; from: string; to: string };

/** `name` is for the downloaded file. With `comments`, a click or Enter on a line comments on it. */
export function Diff({ span, name, comments }: { span: Span; name: string; comments?: Comments }) {
  const [limit, setLimit] = useState<number>();
  const shown = useRef<HTMLDivElement>(null);
  function goTo(index: number) {
    const file = shown.current!.children[index]!;
    file.scrollIntoView();
    file.querySelector("summary")!.focus({ preventScroll: true });
  }
  return whenRead(useRead("diff", { ...span, files: limit }), ({ files, total }) => {
    if (total === 0) return <p class="dim">It changes no file.</p>;
    const showMore = () => setLimit(files.length + MORE_FILES);
    const list = files.map((file, index) => (
      <button
        type="button"
        tabindex={index === 0 ? 0 : -1}
        onClick={() => goTo(index)}
        key={index}
      >
        <span class="grows id">{showControls(file.path)}</span>
        <Sizes file={file} />
      </button>
    ));
    return (
      <>
        <div class="heading">
          <h3>{plural(total, "file")} changed</h3>
          <CopyAndDownload path={pathOf("patch", span)} fileName={`${name}.patch`} />
        </div>
        <div class="diff">
          <nav class="file-list scrolls" aria-label="Files" tabindex={-1} onKeyDown={arrowsOver("button")}>
            {list}
          </nav>
          <div class="files" ref={shown} onKeyDown={arrowsOver("summary, [open] .line[tabindex]")}>
            {files.map((file, index) => (
              <FileDiff {...{ span, index, comments }} preview={file} key={index} />
            ))}
            {files.length < total && (
              <Paging shown={files.length} total={total} unit="files" onMore={showMore} />
            )}
          </div>
        </div>
      </>
    );
  });
}

/** A key handler that moves the focus among the elements that match, so that they need no tab stop each. */
function arrowsOver(selector: string) {
  return (event: KeyboardEvent) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || !(event.target as Element).matches(selector)) return;
    event.preventDefault();
    const stops = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>(selector)];
    stops[stops.indexOf(event.target as HTMLElement) + step]?.focus();
  };
}

function Sizes({ file: { added, removed } }: { file: DiffFile }) {
  return (
    <>
      {added > 0 && <b class="added">+{words.count(added)}</b>}
      {removed > 0 && <b class="removed">−{words.count(removed)}</b>}
    </>
  );
}

type FileProps = { span: Span; index: number; preview: DiffFile; comments?: Comments };

/** One file's changes. It shows `preview` until the user asks for more lines. */
function FileDiff({ span, index, preview, comments }: FileProps) {
  const [limit, setLimit] = useState<number>();
  const more = useRead("diffFile", limit ? { ...span, index, lines: limit } : undefined);
  const { path, blobs, remark, total, lines } = more.answer ?? preview;
  const own = comments?.all.filter(({ place }) => place?.path === path) ?? [];
  const rows = useMemo(() =>
    lines.flatMap((line, at) => {
      // A comment shows only beside the very line that it was written on, wherever the branch has moved since.
      const id = JSON.stringify([path, blobs, at]);
      const comment = own.find((comment) => comment.id === id);
      const place = { path, line, from: span.from, to: span.to };
      const open = comments && (() => comments.save(comment ?? { id, text: "", place }));
      return [
        <Row line={line} open={open} key={at} />,
        comment && <CommentBox comment={comment} comments={comments!} key={id} />,
      ];
    }), [lines, JSON.stringify(own)]);
  const showMore = () => setLimit(2 * lines.length + MORE_LINES);
  // Until a file is scrolled to, the browser does not lay it out, and goes by this guess.
  const containIntrinsicHeight = `auto ${(lines.length + 2) * LINE_HEIGHT}px`;
  return (
    <details class="file" open style={{ containIntrinsicHeight }}>
      <summary>
        <span class="grows">
          <span class="id">{showControls(path)}</span> <span class="dim">{showControls(remark)}</span>
        </span>
        <Sizes file={preview} />
      </summary>
      <div class="lines">{rows}</div>
      {more.problem && <p class="problem">{more.problem}</p>}
      {preview.lines.length < total && (
        <Paging shown={lines.length} total={total} unit="lines" onMore={showMore} />
      )}
    </details>
  );
}

function Row({ line: { kind, before, after, text }, open }: { line: Line; open?(): void }) {
  function comment(event: Event) {
    const row = event.currentTarget as Element;
    event.preventDefault();
    open!();
    // The box is drawn in a microtask that `open` has just queued.
    queueMicrotask(() => row.nextElementSibling?.querySelector("textarea")?.focus());
  }
  const control = open && (before ?? after) !== undefined && {
    role: "button" as const,
    tabindex: -1,
    // From a line that is no tab stop, Chromium's Tab would go back to the first comment in its file.
    onFocus: (event: Event) => (event.target as HTMLElement).tabIndex = 0,
    onBlur: (event: Event) => (event.target as HTMLElement).tabIndex = -1,
    // A drag that selects text ends in a click too.
    onClick: (event: Event) => getSelection()!.isCollapsed && comment(event),
    onKeyDown: (event: KeyboardEvent) => (event.key === "Enter" || event.key === " ") && comment(event),
  };
  return (
    <div class={`line ${kind}`} data-before={before} data-after={after} {...control}>
      <span>{showControls(text)}</span>
    </div>
  );
}
