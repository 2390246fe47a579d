// Reading fields, checking them with the server as they are typed, and saving them.

import { Problem } from "./api.js";
import { fill, h, whenSettled } from "./dom.js";
import { Missing, Mistake } from "./fields.js";
import { t } from "./i18n.js";
import { explain } from "./problems.js";
import { remember } from "./router.js";
import { notice, whileBusy } from "./ui.js";

/** @typedef {(Field | false | null | undefined)[]} Fields */

/**
 * Shows the fields that apply, and gives their values unless one is wrong. A field whose name starts with `$` only
 * steers the others.
 * @param {Field[]} fields
 * @param {typeof Mistake | null} [unsaid] The kind of mistake that is not pointed out yet.
 * @returns {Values | undefined}
 */
function readAll(fields, unsaid) {
  /** @type {Values} */
  const values = {};
  let isSound = true;
  for (const field of fields) {
    field.node.hidden = field.when?.(values) === false;
    if (field.node.hidden) continue;
    try {
      Object.assign(values, field.read(values));
      field.blame("");
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
      isSound = false;
      if (!(unsaid && error instanceof unsaid)) field.blame(error.message);
    }
  }
  return isSound ? Object.fromEntries(Object.entries(values).filter(([name]) => !name.startsWith("$"))) : undefined;
}

/**
 * @typedef {object} FormOptions
 * @property {Fields} fields
 * @property {(values: Values) => Promise<unknown>} [save]
 * @property {(values: Values) => Promise<Child>} [check] Asks what saving would do, whenever the fields are sound.
 * @property {Child} [idle] Stands in for that answer while they are not.
 * @property {(problem: Problem) => Child} [elaborate] Says more about a refusal.
 */

/**
 * @param {FormOptions & {action?: string, danger?: boolean}} options
 * @param {(parts: {fields: HTMLElement, verdict: HTMLElement, submit: HTMLElement}) => Child} arrange
 */
export function form({ fields: given, save, check, idle, elaborate, action, danger }, arrange) {
  const fields = given.filter((field) => !!field);
  const verdict = h("div.verdict", { "aria-live": "polite" }, idle);
  const submit = h(`button.button.${danger ? "danger" : "primary"}`, { type: "submit" }, action);
  let edits = 0;
  /** @type {number | undefined} */
  let submittedAt;

  /** @param {unknown} error */
  function refusal(error) {
    const { summary, detail } = explain(error);
    const problem = error instanceof Problem ? error : undefined;
    for (const { field, detail } of problem?.members.errors ?? []) {
      fields.find(({ name }) => name === field.split(/[.[]/)[0])?.blame(detail);
    }
    return notice("bad", summary, detail && h("p", { lang: "en" }, detail), problem && elaborate?.(problem));
  }

  async function review() {
    const [values, edit] = [readAll(fields, submittedAt ? null : Missing), edits];
    if (!check) return;
    const answer = values ? await check(values).catch((error) => edit === edits && refusal(error)) : idle;
    if (edit !== edits) return;
    fill(verdict, answer);
    verdict.removeAttribute("aria-busy");
  }
  // A review that came after the submission would hide its refusal.
  const reviewSoon = whenSettled(() => node.isConnected && submittedAt !== edits && review());

  function oninput() {
    edits++;
    readAll(fields, Mistake);
    if (check) verdict.setAttribute("aria-busy", "true");
    reviewSoon();
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (!save) return;
    submittedAt = ++edits;
    verdict.removeAttribute("aria-busy");
    const values = readAll(fields);
    if (!values) {
      fill(verdict, idle);
      return focusMistake(node);
    }
    await whileBusy(submit, () => save(values)).catch((error) => {
      fill(verdict, refusal(error));
      verdict.scrollIntoView({ block: "nearest" });
    });
  }

  const parts = {
    fields: h(
      "div.fields",
      fields.map((field) => field.node),
    ),
    verdict,
    submit,
  };
  /** @type {HTMLElement} */
  const node = h("form", { novalidate: true, oninput, onsubmit }, arrange(parts));
  review();
  return node;
}

/** @param {HTMLElement} node */
function focusMistake(node) {
  const wrong = node.querySelector(".field:not([hidden]) [aria-invalid=true]");
  const control = wrong?.querySelector("input, button") ?? wrong;
  if (control instanceof HTMLElement) control.focus();
}

/**
 * For a field that changes in other ways than by typing.
 * @param {HTMLElement} node
 */
export const announceEdit = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));

export const noConflicts = (/** @type {Child} */ more = null) =>
  notice("good", t("No conflicts. This can be saved."), more);

/**
 * Only what was edited, with `null` for what was emptied. Sending the rest would undo what others changed meanwhile.
 * @param {Values} shown What the fields started with.
 * @param {Values} values
 */
export function edited(shown, values) {
  const entries = Object.keys(shown).map((name) => [name, values[name] ?? null]);
  return Object.fromEntries(entries.filter(([name, value]) => value !== shown[name]));
}

/**
 * Fields above their results. The address keeps the search, so that Back returns to it.
 * @param {Fields} given
 * @param {(values: Values) => Child} show
 */
export function search(given, show, keep = remember) {
  const fields = given.filter((field) => !!field);
  const results = h("div");
  const run = () => {
    const values = readAll(fields);
    results.removeAttribute("aria-busy");
    if (values) fill(results, show(values));
    return values;
  };
  const runSoon = whenSettled(() => {
    const values = results.isConnected && run();
    if (values) keep(values);
  });
  /** @param {Event} event */
  const onEdit = (event) => {
    event.preventDefault();
    results.setAttribute("aria-busy", "true");
    runSoon();
  };
  run();
  const bar = h(
    "form.filters",
    { role: "search", oninput: onEdit, onsubmit: onEdit },
    fields.map(({ node }) => node),
  );
  return [fields.length > 0 && bar, results];
}
