import { problemOf } from "../../status/wording/display.ts";
import { outlineReport, type ReportSection, type SpanReport } from "../../status/wording/report.ts";
import { fit, type Line, tinted, wrap } from "./screen.ts";

export function reportView(report: SpanReport, width: number, program: string): Line[] {
  const { headline, remarks, sections } = outlineReport(report);
  const now = Date.parse(report.now);
  const needs = report.attention.flatMap((concern): Line[] => [
    ...wrap(["  "], problemOf(concern, now), width),
    ["    ", ["$ ", "dim"], [concern.next, "cyan"]],
  ]);
  const sectionLines = ({ title, remark, rows }: ReportSection): Line[] => [
    [],
    ...wrap([], [title, "bold"], width),
    ...remark ? wrap(["  "], [remark, "dim"], width) : [],
    ...rows.flatMap(({ status, id, text, by, cost }) => [
      ...wrap(["  ", ...fit(tinted(status, status.replace("_", " ")), 11)], `${id}: ${text}`, width),
      ...by || cost ? wrap([" ".repeat(13)], [[by, cost].filter(Boolean).join(" · "), "dim"], width) : [],
    ]),
  ];
  return [
    ...wrap([], [headline, "bold"], width),
    ...remarks.flatMap((remark) => wrap([], [remark, "dim"], width)),
    ...needs.length > 0 ? [[], [["Needs you", "bold"]] as Line, ...needs] : [],
    ...sections.flatMap(sectionLines),
    ...sections.length === 0 ? [[`For a longer span: ${program} report --since 7d`]] : [],
  ];
}
