// GitLab's merge requests.
import type { Api, Json, Request, Requests, Route, Thread } from "./requests.ts";

/** The lowest role that may push. */
const DEVELOPER = 30;

export function gitlab(api: Api, route: Route): Requests {
  const source = `projects/${encodeURIComponent(route.source)}`;
  const target = `projects/${encodeURIComponent(route.target)}`;
  const requests = `${target}/merge_requests`;
  return {
    async list() {
      const { id } = await api.get(source);
      const found: Json[] = await api.get(`${requests}?source_branch=${encodeURIComponent(route.branch)}`);
      return found.filter(({ source_project_id }) => source_project_id === id).map(requestOf);
    },
    async open({ title, body, base, isDraft }) {
      const ends = {
        source_branch: route.branch,
        target_branch: base,
        target_project_id: (await api.get(target)).id,
      };
      const fields = { ...ends, title: isDraft ? `Draft: ${title}` : title, description: body };
      return requestOf(await api.send("POST", `${source}/merge_requests`, fields));
    },
    async update(request, { body, base, isDraft }) {
      const title = isDraft && !request.isDraft ? `Draft: ${request.title}` : undefined;
      await api.send("PUT", `${requests}/${request.number}`, {
        title,
        description: body,
        target_branch: base,
      });
    },
    async threads({ number }) {
      const threads: Thread[] = [];
      for (const { notes } of await api.list(`${requests}/${number}/discussions`)) {
        const comments = [];
        for (const { id, body, author } of notes.filter((note: Json) => !note.system && !note.resolved)) {
          const member = await api.find(`${target}/members/all/${author.id}`);
          comments.push({ id, body, author: author.username, canWrite: member?.access_level >= DEVELOPER });
        }
        const { new_path, new_line, old_line } = notes[0].position ?? {};
        threads.push({ path: new_path, line: new_line ?? old_line, comments });
      }
      return threads;
    },
    async failedChecks({ number }) {
      const { head_pipeline: pipeline } = await api.get(`${requests}/${number}`);
      if (!pipeline) return [];
      const project = `projects/${pipeline.project_id}`;
      const checks = [];
      for (const job of await api.list(`${project}/pipelines/${pipeline.id}/jobs?scope=failed`)) {
        if (job.allow_failure) continue;
        checks.push({
          name: job.name,
          log: await api.text(`${project}/jobs/${job.id}/trace`).catch(() => ""),
        });
      }
      // A child pipeline or a fault in the configuration fails it without a job.
      const hasNoJob = checks.length === 0 && pipeline.status === "failed";
      return hasNoJob ? [{ name: "pipeline", log: pipeline.yaml_errors ?? "" }] : checks;
    },
  };
}

function requestOf({ iid, web_url, state, draft, title, description, target_branch, sha }: Json): Request {
  const fields = { number: iid, url: web_url, isDraft: draft, title, body: description ?? "", head: sha };
  return { ...fields, base: target_branch, state: state === "opened" ? "open" : state };
}
