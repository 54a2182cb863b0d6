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

// A part's links were made when it was last drawn. Take from them only what is its own, and the rest from the address.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  const part = detail.target.id;
  if (part === "main") return;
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

// A refusal, or a session that has ended, is a whole page and not a part to swap in.
document.addEventListener("htmx:beforeSwap", (event) => {
  const { status, responseURL } = event.detail.xhr;
  if (status !== 200 || new URL(responseURL).pathname !== location.pathname) {
    event.preventDefault();
    location.assign(responseURL);
  }
});

addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll(".twin, .more")) folded.open = true;
});

// Back from the identity provider, the decision or signature that was held goes ahead.
document.querySelector("#held-act")?.submit();
