import { h } from "../lib/dom.js";
import { isChinese, switchLanguage } from "../lib/i18n.js";
import { button } from "../lib/ui.js";

export const brand = () => h("div.brand", h("img", { src: "console/logo.svg", alt: "" }), h("span", "Tillroll"));

/** The button is labelled in the language that it switches to. */
export function languageButton() {
  const node = button(isChinese ? "English" : "中文", switchLanguage, { icon: "globe", kind: "quiet" });
  node.lang = isChinese ? "en" : "zh";
  return node;
}
