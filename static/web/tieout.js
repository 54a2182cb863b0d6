"use strict";

async function copy(button) {
  const announcer = document.getElementById("announcer");
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // There is no clipboard over plain HTTP, so show the whole value instead.
    button.textContent = button.dataset.copy;
    return;
  }
  announcer.textContent = "Copied";
  button.classList.add("copied");
  setTimeout(() => {
    announcer.textContent = "";
    button.classList.remove("copied");
  }, 1200);
}

function addLine() {
  const count = document.getElementById("id_form-TOTAL_FORMS");
  const lines = document.getElementById("line-forms");
  const row = document.getElementById("empty-line").innerHTML.replaceAll("__prefix__", count.value++);
  lines.insertAdjacentHTML("beforeend", row);
  lines.lastElementChild.querySelector("input").focus();
}

// Of the sources that have not been unticked.
function takeSuggestions(kind) {
  for (const row of document.querySelectorAll("#sources tbody tr:not(:has([name^=confirm]:not(:checked)))")) {
    for (const control of row.querySelectorAll(`[name^=${kind}]`)) {
      if (control.options) control.selectedIndex ||= 1;
      else control.checked = true;
    }
  }
}

// Disabled as well as hidden, because a hold refuses the fields of another kind.
function showHoldFields() {
  for (const fields of document.querySelectorAll("[data-covers]")) {
    fields.hidden = fields.disabled = fields.dataset.covers !== fields.form.elements.covers.value;
  }
}

addEventListener("pageshow", showHoldFields);
document.getElementById("id_covers")?.addEventListener("change", showHoldFields);

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  if (target.closest("[data-add-line]")) addLine();
  if (target.dataset.suggested) takeSuggestions(target.dataset.suggested);
  if (!target.closest(".menu")) document.querySelector(".menu")?.removeAttribute("open");
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

// A preview sends a form's field to an address of its own.
const isPreview = ({ elt }) => elt.matches("[hx-include]");

// A part's links were made when it was last drawn. Take from them only what is its own, and the rest from the address.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  const part = detail.target.id;
  if (part === "main" || isPreview(detail)) return;
  const isOwn = ([name]) => (part === "trace" ? ["step", "opened", "unfolded"].includes(name) : name.startsWith(`${part}-`));
  const asked = [...new URL(detail.path, location).searchParams, ...detail.formData];
  const kept = [...new URLSearchParams(location.search)].filter((each) => !isOwn(each));
  for (const [name] of asked) detail.formData.delete(name);
  detail.path = `${location.pathname}?${new URLSearchParams([...kept, ...asked.filter(isOwn)])}`;
});

// The control that was used may be gone, as Next is on the last page, and a fold once it is open.
document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (document.activeElement !== document.body) return;
  if (target.id === "trace") target.querySelector(".box[aria-current]")?.focus();
  else target.querySelector?.(".pages a")?.focus({ preventScroll: true });
});

// Reloading must not create another token, or unmask a row again.
if (document.querySelector("#secret, #unmasked")) history.replaceState(null, "");

// Says why a request failed, and leaves the page as it is. A page that refreshes itself keeps trying.
function showFailure({ elt, requestConfig }, message) {
  const shown = document.getElementById("failure");
  if (shown?.textContent === message && isUnattended(requestConfig)) return;
  shown?.remove();
  const notice = Object.assign(document.createElement("p"), { id: "failure", textContent: message });
  notice.className = "notice notice-broken";
  notice.setAttribute("role", "alert");
  (elt.closest("form[method=post]") ?? document.getElementById("main")).prepend(notice);
  if (!isUnattended(requestConfig)) notice.scrollIntoView({ block: "center" });
}

const isUnattended = ({ headers }) => "Tieout-Unattended" in headers;

// A browser will not send a file that has changed since it was chosen, and reports that as a network error.
async function whyNotSent({ formData }) {
  for (const file of formData.values()) {
    if (file instanceof File && file.name && !(await file.arrayBuffer().catch(() => null))) {
      return `${file.name} has changed or moved since you chose it. Choose it again.`;
    }
  }
  return "Tieout did not answer. Check your connection, and try again.";
}

document.addEventListener("htmx:sendError", async ({ detail }) => showFailure(detail, await whyNotSent(detail.requestConfig)));

document.addEventListener("htmx:beforeSwap", (event) => {
  const { xhr, requestConfig } = event.detail;
  if (xhr.status >= 500 || (xhr.status >= 400 && requestConfig.verb !== "get")) {
    const reason = new DOMParser().parseFromString(xhr.response, "text/html").querySelector("h1 + p")?.textContent;
    showFailure({ elt: requestConfig.elt, requestConfig }, reason ?? `The request failed with status ${xhr.status}. Try again.`);
    return;
  }
  document.getElementById("failure")?.remove();
  const expectedPath = isPreview(requestConfig) ? requestConfig.path : location.pathname;
  if (isUnattended(requestConfig) && typedIn?.isConnected) {
    event.preventDefault(); // a refresh would wipe what is being typed
  } else if (xhr.status !== 200 || new URL(xhr.responseURL).pathname !== expectedPath) {
    event.preventDefault(); // a refusal, or the sign-in page, is a whole page and not a part to swap in
    location.assign(xhr.responseURL);
  }
});

let typedIn = null;
document.addEventListener("input", ({ target }) => (typedIn = target.closest("main form[method=post], main form[role=search]") ?? typedIn));

addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll(".twin, .more")) folded.open = true;
});

// Back from the identity provider, the decision or signature that was held goes ahead.
document.querySelector("#held-act")?.submit();
