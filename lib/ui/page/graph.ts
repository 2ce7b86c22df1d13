// Tasks in columns, each to the right of all that it waits for.
import { type Child, html, note, svg, taskHref } from "./dom.ts";
import type { Activity } from "./panels.ts";
import { shortened } from "./timeline.ts";

const NODE = { width: 144, height: 44 };
const STEP = { x: 184, y: 56 };

type Graph = Activity["graph"];

export function graphPanel(graph: Graph): Child {
  if (graph.edges.length === 0) return note("No current task waits for another.");
  const places = layOut(graph);
  const edges = graph.edges.map(({ from, to, review }) => {
    const [a, b] = [places.get(from)!, places.get(to)!];
    const [x1, y1, x2, y2] = [a.x + NODE.width, a.y + NODE.height / 2, b.x, b.y + NODE.height / 2];
    const bend = x2 - (STEP.x - NODE.width) / 2 - 3;
    const curve = `M${x1} ${y1}H${x2 - STEP.x + NODE.width}C${bend} ${y1} ${bend} ${y2} ${x2 - 5} ${y2}`;
    return [
      svg(review ? "path.edge.review" : "path.edge", { d: curve }),
      svg("path.tip", { d: `M${x2} ${y2}l-6 -4v8z` }),
    ];
  });
  const nodes = graph.nodes.map(({ task_id, agent, status }) => {
    const { x, y } = places.get(task_id)!;
    return svg(
      `a.node.${status}`,
      { href: taskHref(task_id) },
      svg("title", {}, `${task_id}: ${status}, ${agent}`),
      svg("rect", { x, y, ...NODE, rx: 6 }),
      svg("text", { x: x + 10, y: y + 18 }, shortened(task_id, 17)),
      svg("text.small", { x: x + 10, y: y + 35 }, shortened(`${status} · ${agent}`, 22)),
    );
  });
  const size = {
    width: Math.max(...[...places.values()].map(({ x }) => x)) + NODE.width + 2,
    height: Math.max(...[...places.values()].map(({ y }) => y)) + NODE.height + 2,
  };
  const remarks = [
    graph.edges.some((edge) => edge.review) && "A dashed line leads to a review. ",
    graph.more && `Only ${graph.nodes.length} tasks are drawn.`,
  ];
  return [html("div.scrolls", {}, svg("svg", size, edges, nodes)), html("p.legend", {}, remarks)];
}

function layOut({ nodes, edges }: Graph): Map<string, { x: number; y: number }> {
  const cells = new Map<string, { column: number; row: number }>();
  const taken = new Set<string>();
  // The bus refuses cycles, so this ends.
  function cellOf(id: string): { column: number; row: number } {
    const known = cells.get(id);
    if (known) return known;
    const needs = edges.filter((edge) => edge.to === id).map((edge) => cellOf(edge.from));
    const column = Math.max(-1, ...needs.map((need) => need.column)) + 1;
    let row = needs.length > 0 ? Math.min(...needs.map((need) => need.row)) : 0;
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    cells.set(id, { column, row });
    return { column, row };
  }
  // By name, so that a task keeps its place when its state changes.
  const ids = nodes.map((node) => node.task_id).sort();
  for (const id of ids) if (edges.some((edge) => edge.to === id)) cellOf(id);
  return new Map(
    ids.map((id) => [id, { x: 2 + cellOf(id).column * STEP.x, y: 2 + cellOf(id).row * STEP.y }]),
  );
}
