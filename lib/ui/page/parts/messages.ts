import { usePage } from "../context.ts";
import { type Child, html, section } from "../dom.ts";
import { ago } from "../times.ts";

export function Messages(): Child {
  const { overview, now } = usePage();
  const rows = overview.activity!.messages.map(({ author, recipient, topic, at, message }) =>
    html(
      "li",
      {},
      html("span.grows", {}, html("b", {}, author), html("span.dim", {}, ` → ${recipient ?? `#${topic}`}`)),
      ago(at, now),
      html("p.message", {}, message),
    )
  );
  const list = html("ul.rows.scrolls", { tabindex: 0 }, rows);
  return rows.length > 0 && section("messages", "Latest messages", null, list);
}
