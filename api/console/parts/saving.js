// Saving a promotion: a dry run while the form is filled in, and then the request, or only the changes of an edit.

import { dryRun, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { form, noConflicts, trackEdits } from "../lib/form.js";
import { t } from "../lib/i18n.js";
import { go } from "../lib/router.js";
import { isRole } from "../lib/session.js";
import { button, card, linkButton, toast } from "../lib/ui.js";
import { conflictList, warningList } from "./checks.js";

/** @import { Problem } from "../lib/api.js" */
/** @import { Fields } from "../lib/form.js" */
/** @typedef {(unsaved: any) => Child} Summarise */

/** The API lifts one of these only if `remove_limits` names it. */
const LIMITS = ["budget", "max_uses", "max_uses_per_buyer", "total", "limit_per_buyer"];

/** @param {Problem} problem */
const problemDetails = (problem) =>
  problem.code === "version_mismatch"
    ? h(
        "p",
        button(t("Load the latest version"), () => location.reload(), { icon: "undo" }),
      )
    : conflictList(problem);

/**
 * Form options that send the request as a dry run first, so that conflicts and warnings are shown before saving.
 * @param {string} method
 * @param {string} path
 * @param {{version?: number, summarise?: Summarise}} [options]
 */
export const withDryRun = (method, path, { version, summarise } = {}) => ({
  /** @param {Values} values @returns {Promise<Child>} */
  async check(values) {
    const unsaved = await dryRun(method, path, values, version);
    return [warningList(unsaved), noConflicts(summarise?.(unsaved))];
  },
  save: (/** @type {Values} */ values) => write(method, path, values, version),
  problemDetails,
});

/**
 * Form options that send only the fields that were edited. The server refuses them if the record has changed meanwhile.
 * @param {string} path
 * @param {{version: number}} record What the fields were filled from.
 * @param {Fields} fields
 * @param {Summarise} [summarise]
 */
export function editing(path, record, fields, summarise) {
  const edited = trackEdits(fields);
  const { check, save } = withDryRun("PATCH", path, { version: record.version, summarise });
  /** @param {Values} values */
  const changesIn = (values) => {
    const changes = edited(values);
    const remove_limits = LIMITS.filter((name) => changes[name] === null);
    if (remove_limits.length > 0) return { ...changes, remove_limits };
    return Object.keys(changes).length > 0 && changes;
  };
  return {
    fields,
    action: t("Save"),
    done: t("Saved"),
    problemDetails,
    /** @param {Values} values */
    async check(values) {
      const changes = changesIn(values);
      return changes ? check(changes) : h("p.muted", t("Nothing has been changed yet."));
    },
    /** @param {Values} values */
    async save(values) {
      const changes = changesIn(values);
      return changes ? save(changes) : record;
    },
  };
}

/**
 * A page's worth of fields, with the checks beside them. It edits the record, or creates one if it is given none.
 * @param {{kind: string, record?: {id: string, version: number}, create: string, fields: Fields,
 *   summarise: Summarise}} options `kind` is the path of the list, and `create` the text of the button.
 */
export function promotionForm({ kind, record, create, fields, summarise }) {
  const path = record ? `${kind}/${record.id}` : kind;
  const options = record
    ? editing(path, record, fields, summarise)
    : { fields, action: create, ...withDryRun("POST", path, { summarise }) };
  /** @param {Values} values */
  const save = async (values) => {
    const { id } = await options.save(values);
    toast(t("Saved"));
    go(`${kind}/${id}`);
  };
  const idle = h(
    "p.muted",
    t("Once the form is filled in, conflicts with other promotions show here, before you save."),
  );
  return form({ ...options, save, idle }, (parts) => {
    const buttons = h("div.actions", parts.submit, linkButton(t("Cancel"), path));
    const checks = card(t("Checks"), h("div.padded.stack", parts.feedback, buttons));
    return h("div.with-side", h("div.card.padded", parts.fields), h("div.sticky", checks));
  });
}

/** @param {string} path */
export const editLink = (path) => linkButton(t("Edit"), `${path}/edit`, { icon: "edit" });

/**
 * Dialog options for a change to a venue or a sale, which a seller may only be able to apply for. The toast goes by the
 * reply, because the rule may have changed since the page was loaded.
 * @param {Venue["enrolment"]} enrolment
 * @param {string} action
 * @param {string} done
 */
export function approvalOptions(enrolment, action, done) {
  /** @param {{id?: string}} reply */
  const report = ({ id }) =>
    id?.startsWith("app_")
      ? toast(t("Sent for approval. Nothing changes until an admin approves it."), "warn")
      : toast(done);
  if (enrolment !== "approval" || !isRole("seller")) return { action, done: report };
  return { action: t("Apply"), lead: t("An admin must approve this before it takes effect."), done: report };
}
