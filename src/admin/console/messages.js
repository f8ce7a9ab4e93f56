// Messages: a list that is read a part at a time, and one message in full.

import { jobsEnded, move, purge, retryOne } from "./actions.js";
import { causeOf, get, hasStatus, pollNow } from "./api.js";
import { inform } from "./dialog.js";
import { el, show } from "./dom.js";
import { bytes, clock, moment, some } from "./format.js";
import { badge, button, card, facts, figure, notice, twoLines } from "./parts.js";
import { table } from "./table.js";

const PART = { limit: 50, body_bytes_max: 16_384 };
/** An answer can be empty and still have more after it. So many are asked for at one go. */
const ANSWERS_MAX = 20;
const PREVIEW_CHARACTERS = 120;

/** @param {unknown} value */
const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {string} text */
const preview = (text) =>
  el("code", {}, text.slice(0, PREVIEW_CHARACTERS), text.length > PREVIEW_CHARACTERS && "…");

/** @type {Column<{content: Content}>[]} */
export const CONTENT = [
  { title: "Body", is: "text", cell: ({ content }) => preview(content.body) },
  {
    title: "Properties",
    is: "text",
    cell: ({ content }) =>
      preview(
        Object.entries(content.properties)
          .map(([name, value]) => `${name}=${textOf(value)}`)
          .join(" "),
      ),
  },
];

/** @param {Content} content */
export function view(content) {
  const properties = Object.entries(content.properties);
  const cut = content.is_body_cut ? ", of which this is the start" : "";
  /** @type {[string, string | null][]} */
  const headers = [
    ["Message id", content.message_id],
    ["Correlation id", content.correlation_id],
    ["Subject", content.subject],
    ["Reply to", content.reply_to],
    ["Group", content.group],
    ["Priority", String(content.priority)],
    ["Persistent", content.is_persistent ? "yes" : "no"],
    ["Sent", moment(content.timestamp_ms)],
    ["Expires", content.expires_at_ms ? moment(content.expires_at_ms) : "never"],
  ];
  inform(
    "Message",
    facts(headers.filter(([, value]) => value !== null)),
    properties.length > 0 && [
      el("h3", {}, "Properties"),
      facts(properties.map(([name, value]) => [name, textOf(value)])),
    ],
    el(
      "h3",
      {},
      "Body ",
      el("small", {}, `${content.body_kind}, ${bytes(content.body_bytes)}${cut}`),
    ),
    el("pre", {}, content.body),
  );
}

/** @type {Column<Message>} */
export const SENT = { title: "Sent", cell: ({ content }) => moment(content.timestamp_ms) };

/** @type {Column<Message>} */
export const REASON = {
  title: "Reason",
  is: "name",
  cell: ({ dead_letter: letter }) =>
    letter && twoLines(badge("bad", letter.reason), letter.description),
};

/** @type {Column<Message>[]} */
export const WAITING = [
  SENT,
  {
    title: "State",
    cell: ({ state, dead_letter: letter }) =>
      letter ? badge("bad", letter.reason, letter.description) : badge("plain", state),
  },
  { title: "Failures", is: "number", cell: ({ failures }) => figure(failures) },
  ...CONTENT,
];

/** @type {(target: Target, message: Message) => Child} */
const buttons = (target, { id, dead_letter, content }) => [
  id && dead_letter && button("Retry", () => retryOne(target, id), "primary"),
  button("View", () => view(content)),
  id && [
    button("Move", () => move(target, id)),
    button("Discard", () => purge(target, id), "danger"),
  ],
];

/**
 * Once it has rows it stands still until the user acts, so that none slips from under the pointer.
 *
 * @param {object} list
 * @param {string} list.title
 * @param {string} list.route
 * @param {Target} [list.target] Without one, each message names its queue.
 * @param {Column<Message>[]} list.columns
 * @param {[string, string]} list.empty
 * @returns {View}
 */
export function messageList({ title, route, target, columns, empty }) {
  /** @type {Message[]} */
  let items = [];
  /** @type {string | null} */
  let next = null;
  /** @type {"anew" | "more" | undefined} */
  let wanted = "anew";
  let [selector, jobsSeen] = ["", jobsEnded];

  /** @param {typeof wanted} what */
  function want(what) {
    wanted = what;
    pollNow();
  }

  /** @type {Column<Message>} */
  const actions = {
    title: "",
    is: "buttons",
    cell: (message) => buttons(target ?? { kind: "queue", name: message.destination }, message),
  };
  const rows = el("div", {}, notice("Loading…"));

  /** @param {boolean} isMore */
  async function load(isMore) {
    let after = isMore ? next : null;
    const found = [];
    for (let asked = 0; asked < ANSWERS_MAX; asked++) {
      const answer = await get(route, { ...target, ...PART, selector, after });
      found.push(...answer.items);
      after = answer.next;
      if (!after || found.length >= PART.limit) break;
    }
    [items, next] = [isMore ? [...items, ...found] : found, after];
    const none = selector
      ? notice(next ? "No match so far" : "No message matches")
      : notice(...empty);
    show(
      rows,
      items.length === 0
        ? none
        : table(
            [...columns, actions],
            items,
            (own, index) => `${own.destination} ${own.id ?? `#${index}`}`,
          ),
      (items.length > 0 || next) &&
        el(
          "footer",
          {},
          el("span", {}, `${some(items.length, "message")}, as of ${clock(Date.now())}`),
          next && button("Show more", () => want("more")),
        ),
    );
  }

  async function refresh() {
    const isOutdated = jobsSeen !== jobsEnded || (items.length === 0 && !selector && !next);
    const what = isOutdated ? "anew" : wanted;
    if (!what) return;
    [wanted, jobsSeen] = [undefined, jobsEnded];
    try {
      await load(what === "more");
    } catch (error) {
      if (selector && hasStatus(error, 400, 422)) {
        show(rows, notice("The selector is wrong", causeOf(error)));
        return;
      }
      wanted ??= what;
      throw error;
    }
  }

  const input = el("input", {
    type: "search",
    spellcheck: "false",
    "aria-label": "Selector",
    placeholder: "Selector, as region = 'EU'",
  });
  const tools = el("form", { class: "tools" }, input, el("button", {}, "Refresh"));
  tools.onsubmit = (event) => {
    event.preventDefault();
    selector = input.value.trim();
    want("anew");
  };
  return { element: card(title, tools, rows), refresh };
}
