import { h } from "preact";
import { useState } from "preact/hooks";
import { SECOND } from "../../../base/time.ts";
import { type Child, html } from "../dom.ts";
import { ask } from "../requests.ts";
/** `path` is fetched at the click, since the page may hold only the beginning of a text. */
export function CopyButton(
  { text, path, name = "Copy" }: { text?: string; path?: string; name?: string },
): Child {
  const [outcome, setOutcome] = useState<string>();
  async function copy() {
    const content = path ? ask(path).then((response) => response.blob()) : Promise.resolve(text!);
    // Safari takes a text that is still on its way only in this form.
    const item = { "text/plain": content.then((found) => new Blob([found], { type: "text/plain" })) };
    setOutcome(
      await navigator.clipboard.write([new ClipboardItem(item)]).then(() => "Copied", () => "Not copied"),
    );
    setTimeout(() => setOutcome(undefined), 2 * SECOND);
  }
  return html("button.small", { type: "button", onClick: copy }, outcome ?? name);
}

export function copyAndDownload(path: string, fileName: string): Child {
  return [h(CopyButton, { path }), html("a.button.small", { href: path, download: fileName }, "Download")];
}

export function commandBox(text: string): Child {
  return html("span.command", {}, html("code", {}, text), h(CopyButton, { text }));
}
