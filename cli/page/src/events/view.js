// The event log, newest first, with filters and pages.

/** @import { View } from "../main.js" */
/** @import { LoggedEvent } from "../replies.js" */

import { h } from "../dom.js";
import { preciseMoment, words } from "../format.js";
import { awaitingRun, datasetLink, empty, facts, heading, page } from "../parts/blocks.js";
import { choice, pager, pipelineChoice, removable, searchBox } from "../parts/controls.js";
import { problemBlock } from "../parts/problem.js";
import { address } from "../route.js";

/** @type {[string, string][]} */
const LEVELS = [
  ["", "All levels"],
  ["ERROR", "Errors"],
  ["WARN,ERROR", "Warnings and errors"],
  ["INFO", "Information"],
  ["METRICS", "Metrics"],
];

const TYPES = [
  "flow_progress",
  "update_progress",
  "planning_information",
  "create_update",
  "user_action",
  "dataset_definition",
  "flow_definition",
  "sink_definition",
  "hook_progress",
  "deprecation",
  "engine_choice",
  "upkeep",
  "clustering_choice",
];

/** @type {Record<string, string | undefined>} */
const TONES = { ERROR: "bad", WARN: "warn", METRICS: "busy" };

/** @type {View} */
export async function eventsView({ params }, api, { pipelines }) {
  const { pipeline, update, dataset, level, type, text } = params;
  const filter = { pipeline, update, dataset, level, type, text };
  const { events, before } = await api.get("events", { ...filter, before: params.before });
  const types = TYPES.map((name) => /** @type {[string, string]} */ ([name, name]));
  const none = () => {
    if (before !== null) return empty("None in this stretch of the log", "Older events have not been searched yet.");
    if (!Object.values(filter).some(Boolean)) return awaitingRun("The log is empty", "its events appear");
    return empty("No event passes these filters", h("a", { class: "button", href: "#/events" }, "Remove them"));
  };
  const list = h("div", "card events", events.map(row));
  return page(
    "events",
    heading("Event log"),
    h(
      "div",
      "wrapped",
      searchBox("text", "Search messages"),
      choice("level", "Level", LEVELS),
      choice("type", "Type", [["", "All types"], ...types]),
      pipelineChoice(pipelines),
      update && removable("update", `Update ${update.slice(0, 8)}`),
      dataset && removable("dataset", dataset),
      h("span", "spring"),
      pager(before),
    ),
    events.length ? list : none(),
    events.length > 0 && pager(before),
  );
}

/** @param {LoggedEvent} event */
function row({ time, pipeline, update, level, type, dataset, message, details, problem }) {
  const isRewind = type === "user_action" && details.includes('"action":"REWIND"');
  return h(
    "details",
    { "data-key": `${pipeline} ${time}` },
    h(
      "summary",
      "",
      h("time", "muted", preciseMoment(time)),
      h("span", `level ${TONES[level] ?? "muted"}`, words(level)),
      h("code", "muted clipped", type),
      h("span", "clipped", message),
    ),
    h(
      "div",
      "stack",
      problem ? problemBlock(problem) : h("p", "", message),
      facts([
        !isRewind && ["Update", [h("a", { href: address(["updates", update]) }, update), ` of ${pipeline}`]],
        dataset !== null && ["Dataset", datasetLink(dataset)],
      ]),
      h("pre", "details", indented(details)),
    ),
  );
}

/** Details that were cut are no JSON any more. @param {string} json */
function indented(json) {
  try {
    return JSON.stringify(JSON.parse(json), null, 2);
  } catch {
    return json;
  }
}
