// Modal dialogs.

import { h, newId } from "./dom.js";
import { form } from "./form.js";
import { t } from "./i18n.js";
import { go, refresh } from "./router.js";
import { button, toast } from "./ui.js";

/** @param {string} title @param {(close: () => void) => Child} contents */
export function openDialog(title, contents, { wide = false } = {}) {
  const [titleId, close] = [newId(), () => dialog.close()];
  const onclose = () => {
    removeEventListener("hashchange", close);
    dialog.remove();
  };
  /** @type {HTMLDialogElement} */
  const dialog = h(
    `dialog.${wide ? "broad" : ""}`,
    { "aria-labelledby": titleId, onclose },
    h("h2", { id: titleId }, title),
    contents(close),
  );
  addEventListener("hashchange", close);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Opens a form in a dialog. A dialog with no fields just asks for confirmation.
 * @param {Partial<import("./form.js").FormOptions> & {
 *   title: string, action: string, lead?: Child, danger?: boolean, wide?: boolean,
 *   done?: string | ((saved: any) => void), save: (values: Values) => Promise<any>, next?: (saved: any) => string,
 * }} options `next` gives the page to go to afterwards. By default, the current page is reloaded.
 *   `done` is the text of a toast, or a function that reports the outcome.
 */
export function formDialog({ title, lead, wide, done, next, fields = [], ...options }) {
  /** @param {() => void} close */
  const contents = (close) => {
    /** @param {Values} values */
    const save = async (values) => {
      const saved = await options.save(values);
      close();
      if (typeof done === "function") done(saved);
      else if (done) toast(done);
      if (next) go(next(saved));
      else await refresh();
    };
    return form({ ...options, fields, save }, (parts) => [
      h("div.dialog-body", lead && h("p", lead), parts.fields, parts.feedback),
      h("footer", button(t("Cancel"), close), parts.submit),
    ]);
  };
  openDialog(title, contents, { wide });
}
