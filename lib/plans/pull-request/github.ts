// GitHub's pull requests.
import type { Api, Json, Request, Requests, Route, Thread } from "./requests.ts";

const FAILURES = ["failure", "error", "timed_out", "startup_failure"];
const COMMENT = "id body isMinimized author { login }";

export function github(api: Api, { branch, source, target }: Route): Requests {
  const repo = `repos/${target}`;
  const head = `${source.split("/")[0]}:${branch}`;

  /** Only GraphQL tells what is resolved. */
  async function nodes(request: Request, field: string, selection: string, after?: string): Promise<Json[]> {
    const query = `query($owner: String!, $name: String!, $after: String) {
      repository(owner: $owner, name: $name) { pullRequest(number: ${request.number}) {
        ${field}(first: 100, after: $after) { nodes { ${selection} } pageInfo { hasNextPage endCursor } } } } }`;
    const [owner, name] = target.split("/");
    const reply = await api.send("POST", "graphql", { query, variables: { owner, name, after } });
    const { nodes: found, pageInfo } = reply.data.repository.pullRequest[field];
    return pageInfo.hasNextPage
      ? [...found, ...await nodes(request, field, selection, pageInfo.endCursor)]
      : found;
  }

  /** Up to its last error, after which the runner only cleans up. gh knows the flag since it came to need it. */
  async function logOf(job: number): Promise<string> {
    const path = `${repo}/actions/jobs/${job}/logs`;
    const log = await api.text(path, ["--allow-escape-sequences"]).catch(() => api.text(path)).catch(() =>
      ""
    );
    return (/^[^]*##\[error\].*/.exec(log)?.[0] ?? log).replace(/^\S+\dZ /gm, "");
  }

  return {
    list: async () =>
      (await api.get(`${repo}/pulls?state=all&head=${encodeURIComponent(head)}`)).map(requestOf),
    open: async ({ isDraft, ...fields }) =>
      requestOf(await api.send("POST", `${repo}/pulls`, { ...fields, head, draft: isDraft })),
    async update({ number }, { isDraft, ...fields }) {
      const { node_id, draft } = await api.send("PATCH", `${repo}/pulls/${number}`, fields);
      const query =
        "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }";
      if (isDraft && !draft) await api.send("POST", "graphql", { query, variables: { id: node_id } });
    },
    async threads(request) {
      const reviews = await nodes(request, "reviews", `${COMMENT} state authorCanPushToRepository`);
      const onLines = `isResolved path line originalLine comments(first: 100) { nodes { ${COMMENT} state } }`;
      const found = [
        ...await nodes(request, "reviewThreads", onLines),
        ...[...reviews, ...await nodes(request, "comments", COMMENT)].map((one) => ({
          comments: { nodes: [one] },
        })),
      ];
      // Only a writer may ask for somebody's permission, so from a fork the reviews are all that tells.
      const isWriter = async (login: string) =>
        reviews.some((review) => review.author?.login === login && review.authorCanPushToRepository) ||
        ["admin", "write"].includes(
          (await api.find(`${repo}/collaborators/${login}/permission`))?.permission,
        );
      const threads: Thread[] = [];
      for (
        const { path, line, originalLine, comments: { nodes } } of found.filter((one) => !one.isResolved)
      ) {
        const comments = [];
        for (const { id, body, author, isMinimized, state } of nodes) {
          if (!author || !body || isMinimized || ["PENDING", "DISMISSED"].includes(state)) continue;
          comments.push({ id, body, author: author.login, canWrite: await isWriter(author.login) });
        }
        threads.push({ path, line: line ?? originalLine, comments });
      }
      return threads;
    },
    async failedChecks({ head }) {
      const runs = await api.list(`${repo}/commits/${head}/check-runs`, "check_runs");
      const statuses = await api.list(`${repo}/commits/${head}/status`, "statuses");
      const checks = statuses.filter(({ state }) => FAILURES.includes(state))
        .map(({ context, description }) => ({ name: context, log: description ?? "" }));
      for (
        const { id, name, app, output } of runs.filter(({ conclusion }) => FAILURES.includes(conclusion))
      ) {
        checks.push({
          name,
          log: (app?.slug === "github-actions" && await logOf(id)) || (output?.summary ?? ""),
        });
      }
      return checks;
    },
  };
}

function requestOf({ number, html_url, state, merged_at, draft, title, body, base, head }: Json): Request {
  const fields = {
    number,
    url: html_url,
    isDraft: draft,
    title,
    body: body ?? "",
    base: base.ref,
    head: head.sha,
  };
  return { ...fields, state: merged_at ? "merged" : state };
}
