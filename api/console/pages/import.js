// A spreadsheet is always checked first, and imported only once it has no errors.

import { download, noteWritten, Problem, request, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { choicesOf, isChinese, label, number, t } from "../lib/i18n.js";
import { icon } from "../lib/icons.js";
import { isRole } from "../lib/session.js";
import { table } from "../lib/table.js";
import { button, card, errorState, figure, notice, tabs, twoLines, whileBusy } from "../lib/ui.js";
import { fieldValue } from "../parts/values.js";

/**
 * A progress line from the server, or the console's own while it is still sending the file.
 * @typedef {Extract<Api["ImportLine"], {type: "progress"}> | {stage: "sending", done: 0, total: null}} Progress
 */

/** @param {PageContext} visit @returns {Page} */
export function importPage({ query, signal }) {
  const kinds = choicesOf("importKind").filter(([kind]) => kind !== "coupon-codes" || isRole("admin"));
  const [kind] = kinds.find(([kind]) => kind === query.get("kind")) ?? kinds[0];
  const outcome = h("div.stack", { "aria-live": "polite" });

  /** @param {File} file @param {boolean} isDryRun */
  const run = (file, isDryRun) =>
    whileBusy(outcome, async () => {
      picker.disabled = true;
      /** @param {Progress} progress */
      const show = ({ stage, done, total }) => {
        const bar = h("progress", {
          "aria-label": file.name,
          max: total || undefined,
          value: total ? done : undefined,
        });
        fill(
          outcome,
          card(
            file.name,
            h(
              "div.padded.stack",
              label("importStage", stage, { done, total }),
              bar,
              h("small", t("Leaving this page stops it.")),
            ),
          ),
        );
      };
      show({ stage: "sending", done: 0, total: null });
      const path = withQuery(`imports/${kind}`, { dry_run: isDryRun || undefined });
      const result = await upload(path, file, signal, show).then(
        (report) => reportOf(file, report, () => run(file, false)),
        (error) =>
          card(
            file.name,
            errorState(error, () => run(file, isDryRun)),
          ),
      );
      fill(outcome, result);
      picker.disabled = false;
      outcome.scrollIntoView({ block: "nearest" });
    });

  function onchange() {
    const [file] = picker.files ?? [];
    // Clearing the picker lets the user choose the same file again after fixing it.
    picker.value = "";
    if (file) run(file, true);
  }
  const picker = h("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", onchange });
  const promptText = [
    h("strong", t("Choose a file, or drop it here")),
    h("p", t("CSV or xlsx. It is checked first, and nothing is saved until you say so.")),
  ];
  /** @param {string} text @param {string} format */
  const template = (text, format) =>
    button(text, () => download(`imports/${kind}/template`, { format, language: isChinese ? "zh" : "en" }), {
      icon: "download",
    });
  const views = kinds.map(([other, title]) => ({ path: `import?kind=${other}`, title, isCurrent: other === kind }));
  const about = h(
    "div.split",
    h("p.muted", label("importPurpose", kind)),
    h("div.actions", template(t("Excel template"), "xlsx"), template(t("CSV template"), "csv")),
  );
  const dropZone = h("label.drop-zone.empty", h("span.emblem", icon("upload")), promptText, picker);
  return {
    title: t("Import"),
    lead: t("From a spreadsheet, with money as you write it. An interrupted file can be sent again."),
    body: [h("div.card", tabs(t("Kind"), views), h("div.padded.stack", about, dropZone)), outcome],
  };
}

/**
 * @param {string} path
 * @param {File} file
 * @param {AbortSignal} signal
 * @param {(progress: Progress) => void} show
 * @returns {Promise<Api["ImportReport"]>}
 */
async function upload(path, file, signal, show) {
  const response = await request(path, { method: "POST", body: file, signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const chunk = await reader?.read().catch(() => undefined);
    if (!chunk?.value) throw new Problem("import_interrupted");
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const message of lines.filter(Boolean).map((line) => JSON.parse(line))) {
      if (message.type === "progress") show(message);
      if (message.type !== "result") continue;
      noteWritten(message.position);
      return message;
    }
  }
}

/**
 * @param {File} file
 * @param {Api["ImportReport"]} report
 * @param {() => unknown} confirm
 */
function reportOf(file, report, confirm) {
  const { status, rows, applied, unchanged, awaiting_approval, failed, errors, notes, preview } = report;
  const isChecked = status === "checked";
  const isWaiting = status === "imported" && awaiting_approval > 0;
  const tone = isWaiting ? "warn" : isChecked || status === "imported" ? "good" : "bad";
  const toSend = applied + awaiting_approval;
  const figures = h(
    "div.figures.bare",
    figure(t("Rows"), number(rows)),
    status !== "refused" && [
      figure(isChecked ? t("To apply") : t("Applied"), number(applied)),
      figure(t("Already there"), number(unchanged)),
      awaiting_approval > 0 &&
        figure(isChecked ? t("Needing approval") : t("Awaiting approval"), number(awaiting_approval)),
    ],
    figure(t("With errors"), number(failed)),
  );
  const statusNotice = notice(
    tone,
    isWaiting
      ? t("The file is sent, but some rows take effect only once an admin approves them.")
      : label("importStatus", status),
    notes.map((note) => h("p", { lang: "en" }, note)),
  );
  const go =
    isChecked && toSend > 0 && button(t("Import {count} {row|rows}", { count: toSend }), confirm, { kind: "primary" });
  return [
    card(file.name, h("div.padded.stack", statusNotice, figures), go),
    errors.length > 0 && card(t("Errors"), table(errorColumns(), errors)),
    isChecked && preview.length > 0 && card(t("The first rows, as they were read"), previewTable(preview)),
  ];
}

/** @returns {Column<Api["ImportError"]>[]} */
const errorColumns = () => [
  {
    title: t("Cell"),
    cell: ({ cell, row }) => h("strong", cell ?? (row == null ? "–" : t("Row {row}", { row: String(row) }))),
  },
  { title: t("Column"), cell: ({ column }) => (column ? label("field", column) : "–") },
  { title: t("Value"), cell: ({ value }) => (value ? h("code", value) : "–") },
  { title: t("Cause"), cell: causeOf },
];

/**
 * The error's name, with the server's `detail`, which says how to fix it.
 * @param {Api["ImportError"]} error
 */
function causeOf({ code, detail }) {
  const [name, sentence] = [label("importFault", code), h("span", { lang: "en" }, detail)];
  return name === code ? sentence : twoLines(name, sentence);
}

/** @param {Values[]} rows */
function previewTable(rows) {
  const names = [...new Set(rows.flatMap(Object.keys))].filter((name) =>
    rows.some((row) => (row[name] ?? null) !== null),
  );
  /** @param {string} name @returns {Column<Values>} */
  const column = (name) => ({
    title: label("field", name),
    numeric: rows.some((row) => typeof row[name] === "number"),
    cell: (row) => fieldValue(name, row[name]),
  });
  return table(names.map(column), rows);
}
