// Signs in, then hands over to the shell.

import { Problem, request } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { locale } from "./lib/i18n.js";
import { beginSession, storedKey } from "./lib/session.js";
import { signInPage } from "./pages/sign-in.js";
import { openShell } from "./shell.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const KEY_IN_ADDRESS = "#key=";

/** @param {string} key */
async function signIn(key) {
  // Only printable ASCII can go in a header.
  if (!/^[ -~]+$/.test(key)) throw new Problem("unauthorized");
  /** @type {Me} */
  const caller = await (await request("me", { key })).json();
  if (caller.role === "buyer") throw new Problem("unauthorized");
  beginSession(key, caller);
  await openShell(app);
}

/** The demo prints an address with its key. The key is not left in the address bar or the history. */
function takeKeyFromAddress() {
  if (!location.hash.startsWith(KEY_IN_ADDRESS)) return undefined;
  const key = location.hash.slice(KEY_IN_ADDRESS.length);
  history.replaceState(null, "", location.pathname);
  return key;
}

document.documentElement.lang = locale;
// Opening a `#key=` address in a tab that already shows the console only changes the hash, so force a reload.
addEventListener("hashchange", (event) => {
  if (!location.hash.startsWith(KEY_IN_ADDRESS)) return;
  event.stopImmediatePropagation();
  location.reload();
});

const key = takeKeyFromAddress() ?? storedKey();
if (key) await signIn(key).catch((error) => fill(app, signInPage(signIn, error)));
else fill(app, signInPage(signIn));
