import { h } from "../lib/dom.js";
import { textField } from "../lib/fields.js";
import { form } from "../lib/form.js";
import { t } from "../lib/i18n.js";
import { explain } from "../lib/problems.js";
import { notice } from "../lib/ui.js";
import { brand, languageButton } from "../parts/brand.js";

/**
 * @param {(key: string) => Promise<void>} signIn
 * @param {unknown} [failure] The error from a key that was already tried.
 */
export function signInPage(signIn, failure) {
  const hint = t("The key is kept in this tab only, and its role decides what you see.");
  const key = textField("key", t("API key"), { wide: true, hint, attributes: { type: "password", autofocus: true } });
  const idle = !!failure && notice("bad", explain(failure).summary);
  const fields = form({ fields: [key], idle, action: t("Sign in"), save: (values) => signIn(values.key) }, (parts) =>
    h("div.stack", parts.fields, parts.feedback, parts.submit),
  );
  const panel = h("div.receipt", h("div.stack", brand(), h("h1", t("Sign in to the console")), fields));
  return h("main.sign-in", panel, languageButton());
}
