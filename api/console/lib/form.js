// Reading fields, checking them with the server as they are typed, and saving them.

import { Problem } from "./api.js";
import { debounce, fill, h } from "./dom.js";
import { InvalidValue, MissingValue } from "./fields.js";
import { t } from "./i18n.js";
import { explain } from "./problems.js";
import { saveQueryInUrl } from "./router.js";
import { notice, whileBusy } from "./ui.js";

/** @typedef {(Field | false | null | undefined)[]} Fields */

/**
 * Shows the fields that apply, and gives the values of those that are valid. A field whose name starts with `$` only
 * controls other fields, and is not sent.
 * @param {Field[]} fields
 * @param {typeof InvalidValue | null} [suppressed] The kind of error that is not shown yet.
 */
function readEach(fields, suppressed) {
  /** @type {Values} */
  const values = {};
  let isValid = true;
  for (const field of fields) {
    field.node.hidden = field.when?.(values) === false;
    if (field.node.hidden) continue;
    try {
      Object.assign(values, field.read(values));
      field.setError("");
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      isValid = false;
      if (!(suppressed && error instanceof suppressed)) field.setError(error.message);
    }
  }
  return { isValid, values: Object.fromEntries(Object.entries(values).filter(([name]) => !name.startsWith("$"))) };
}

/**
 * The fields' values, unless one is wrong.
 * @param {Parameters<typeof readEach>} given
 */
function readAll(...given) {
  const { isValid, values } = readEach(...given);
  return isValid ? values : undefined;
}

/**
 * @typedef {object} FormOptions
 * @property {Fields} fields
 * @property {(values: Values) => Promise<unknown>} [save]
 * @property {(values: Values) => Promise<Child>} [check] Asks what saving would do, whenever the fields are valid.
 * @property {Child} [idle] Shown instead of the result of `check` while the fields are invalid.
 * @property {(problem: Problem) => Child} [problemDetails] Says more about a refusal.
 */

/**
 * @param {FormOptions & {action?: string, danger?: boolean}} options
 * @param {(parts: {fields: HTMLElement, feedback: HTMLElement, submit: HTMLElement}) => Child} arrange
 */
export function form({ fields: given, save, check, idle, problemDetails, action, danger }, arrange) {
  const fields = given.filter((field) => !!field);
  const feedback = h("div.feedback", { "aria-live": "polite" }, idle);
  const submit = h(`button.button.${danger ? "danger" : "primary"}`, { type: "submit" }, action);
  let edits = 0;
  /** @type {number | undefined} */
  let submittedAt;

  /** @param {unknown} error */
  function refusal(error) {
    const { summary, detail } = explain(error);
    const problem = error instanceof Problem ? error : undefined;
    for (const { field, detail } of problem?.members.errors ?? []) {
      fields.find(({ name }) => name === field.split(/[.[]/)[0])?.setError(detail);
    }
    return notice("bad", summary, detail && h("p", { lang: "en" }, detail), problem && problemDetails?.(problem));
  }

  async function validate() {
    const [values, edit] = [readAll(fields, submittedAt ? null : MissingValue), edits];
    if (!check) return;
    const answer = values ? await check(values).catch((error) => edit === edits && refusal(error)) : idle;
    if (edit !== edits) return;
    fill(feedback, answer);
    feedback.removeAttribute("aria-busy");
  }
  // Validating again after a submission would replace the submission's refusal on screen.
  const validateSoon = debounce(() => node.isConnected && submittedAt !== edits && validate());

  function oninput() {
    edits++;
    readAll(fields, InvalidValue);
    if (check) feedback.setAttribute("aria-busy", "true");
    validateSoon();
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (!save) return;
    submittedAt = ++edits;
    feedback.removeAttribute("aria-busy");
    const values = readAll(fields);
    if (!values) {
      fill(feedback, idle);
      return focusFirstError(node);
    }
    await whileBusy(submit, () => save(values)).catch((error) => {
      fill(feedback, refusal(error));
      feedback.scrollIntoView({ block: "nearest" });
    });
  }

  const parts = {
    fields: h(
      "div.fields",
      fields.map((field) => field.node),
    ),
    feedback,
    submit,
  };
  /** @type {HTMLElement} */
  const node = h("form", { novalidate: true, oninput, onsubmit }, arrange(parts));
  validate();
  return node;
}

/** @param {HTMLElement} node */
function focusFirstError(node) {
  const wrong = node.querySelector(".field:not([hidden]) [aria-invalid=true]");
  const control = wrong?.querySelector("input, button") ?? wrong;
  if (control instanceof HTMLElement) control.focus();
}

/**
 * Tells the form that a field has changed in some other way than by typing.
 * @param {HTMLElement} node
 */
export const announceEdit = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));

export const noConflicts = (/** @type {Child} */ more = null) =>
  notice("good", t("No conflicts. This can be saved."), more);

/**
 * Notes what the fields start with. The function that it returns keeps only the values that were edited since, with
 * `null` for those that were emptied.
 * @param {Fields} fields
 * @returns {(values: Values) => Values}
 */
export function trackEdits(fields) {
  const shown = readEach(
    fields.filter((field) => !!field),
    InvalidValue,
  ).values;
  return (values) => {
    const entries = Object.keys({ ...shown, ...values }).map((name) => [name, values[name] ?? null]);
    const isEdited = (/** @type {any[]} */ [name, value]) =>
      JSON.stringify(value) !== JSON.stringify(shown[name] ?? null);
    return Object.fromEntries(entries.filter(isEdited));
  };
}

/**
 * Shows filter fields above their results. The URL keeps the filters, so that Back returns to the same search.
 * @param {Fields} given
 * @param {(values: Values) => Child} show
 */
export function search(given, show, keep = saveQueryInUrl) {
  const fields = given.filter((field) => !!field);
  const results = h("div");
  const run = () => {
    const values = readAll(fields);
    results.removeAttribute("aria-busy");
    if (values) fill(results, show(values));
    return values;
  };
  const runSoon = debounce(() => {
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
